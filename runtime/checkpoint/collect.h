// Brings consecutive blocks of a whole tensor from the ranks that hold them, one to each rank.
#pragma once

#include "context_state.h"

typedef struct Collector {
    sg_context *context;
    int64_t block_bytes;
    char *block; // this rank's, in host memory

    sg_parcel *sends, *receives;
    struct Portion *portions;
    char *received; // in the transport's memory
    char *copied;   // the same in host memory, for a device
    char *terms;    // of partial values
} Collector;

// False when memory runs out. Free it even then.
bool sg_collector_init(Collector *collector, sg_context *context, int64_t block_bytes, Pool *pool);
void sg_collector_free(Collector *collector);

// All ranks call it together. The block of the rank at position p of the mesh starts at byte
// `first + p * block_bytes` of the tensor, and gets as much of the tensor as lies in it.
sg_status sg_collect(Collector *collector, const sg_operand *shard, int64_t first);
