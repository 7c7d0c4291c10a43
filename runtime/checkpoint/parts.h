// The stored tensors that make up one of the plan's.
#pragma once

#include "shardgen/plan.h"
#include "shardgen/safetensors.h"

#define TRANSPOSE "transpose("

// Names with a `*` are repeated for each index of the whole's first dimension.
typedef struct sg_parts {
    const sg_checkpoint *checkpoint;
    const sg_shape *whole;
    sg_checkpoint_names names;
    int64_t count;
    bool is_literal; // as a tensor's own name is
} sg_parts;

sg_parts sg_parts_new(const sg_checkpoint *checkpoint, const sg_shape *whole,
                      sg_checkpoint_names names);

typedef struct sg_stored_part {
    const sg_stored *stored; // NULL if the checkpoint lacks it
    bool is_transposed;
    int64_t
        shape[SG_MAX_DIMS]; // transposed, and with leading ones for the whole's other dimensions
    char name[512];         // for messages
} sg_stored_part;

sg_stored_part sg_part_at(const sg_parts *parts, int64_t index);
