// A rank's share in the elements that it holds: which of their partial values, or a replica.
#pragma once

#include "shardgen/kernel.h"

typedef struct ShardMap {
    sg_reduction reduction; // SG_SUM where averages are taken too
    int64_t index, count;   // among the ranks whose values are reduced
    int64_t divisor;        // of their sum
    bool is_replica;        // a rank before it holds the same
} ShardMap;

// Gets an element by its offsets in the whole tensor and in the shard. Returns false to stop.
typedef bool ShareFn(void *user, int64_t whole_at, int64_t shard_at, const ShardMap *share);

// False when it was stopped.
bool shard_each_element(const sg_operand *shard, ShareFn *visit, void *user);

// The first mesh position whose whole shard is a replica of this one. Where an `On` leaves this
// one out, it is that of a holder.
int shard_first_replica(const sg_operand *shard);
