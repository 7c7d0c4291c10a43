// Runs a plan through the runtime, a thread per rank, and keeps what every step wrote on each.
#pragma once

#include "shardgen/error.h"
#include "verify/trial.h"

// How a trial went on the rank at one mesh position.
typedef struct Record {
    int coords[SG_MAX_AXES];
    char *bytes;
    uint64_t *seeds; // that the runtime gave each op, by Op.index
    size_t steps_done;
    const char *refusal; // from the kernel of the next step
    sg_error error;
} Record;

typedef struct Records {
    Record *at;
    size_t count;
    size_t *offsets; // in each one's `bytes`, by Copy.index
} Records;

// Judges the trial that ran, unless `records` is NULL, and prepares the next. False: there is none.
typedef bool NextTrial(void *user, const Records *records);

// All trials share one context per rank, as a server's requests do. False when the runtime could
// not be set up.
bool ranks_run(Trial *trial, Diag *diag, NextTrial *next, void *user);

// The room that one rank needs for a copy, at any run-time sizes.
int64_t copy_room(const TensorValue *copy);

sg_operand recorded_shard(const Trial *trial, const Records *records, const TensorValue *copy,
                          size_t position);
