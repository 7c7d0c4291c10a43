// Finds a plan's tensors in a checkpoint.
#pragma once

#include "shardgen/checkpoint.h"

// The stored tensors that make up one of the plan's, to be joined along `fused_dim`.
typedef struct sg_match {
    const sg_checkpoint *checkpoint;
    const char *const *names;
    int count, fused_dim;
} sg_match;

// Checks their shapes and types too.
bool sg_match_tensor(const sg_checkpoint *checkpoint, const sg_plan *plan, int tensor, bool convert,
                     sg_match *match, sg_error *error);

static inline const sg_stored *sg_match_part(const sg_match *match, int part) {
    return sg_checkpoint_find(match->checkpoint, match->names[part]);
}
