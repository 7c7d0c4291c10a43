// The moves of a mixture of experts, whose sizes come from the data.
#pragma once

#include "move.h"

// What one `ends` tensor says about the rows of this rank, for each micro-batch.
typedef struct Routing {
    const MovePart *move;  // of the `ends`: its peers are those of every move of rows
    const ShardType *rows; // of any buffer that it sizes
    int64_t expert_count, capacity;
    sg_range *experts, own; // that each peer has, and that this rank has
    int most_experts;       // that any peer has
    bool is_unequal;        // peers may have bound other sizes, and so have any number of rows

    // Two lists of where runs of rows start, each with one more entry for the end. `sorted` has a
    // run for each expert, among the rows that this rank sends or picks from. `held` has one for
    // each of its own experts from each peer, among the rows that it gets.
    int64_t *sorted, *held;

    int64_t *all_ends; // of each peer, while they are read; routings share it
    char *staged;      // the same in their own type
} Routing;

// Gives a shard of rows the number that it has now.
void sg_routed_resize(const Routing *routing, int microbatch, sg_operand *shard);

// A routed move has one round, of so many transfers.
int sg_routed_part_count(const MoveTask *task);
void sg_routed_prepare(const MoveTask *task, Communicator *comm, int part, sg_transfer *transfer);
void sg_routed_copy_own(const MoveTask *task, const Communicator *comm, int part);

void sg_routed_run_locally(const MoveTask *task, const Communicator *comm);
