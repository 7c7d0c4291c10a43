// Finds a plan's tensors in a checkpoint.
#pragma once

#include "scale.h"
#include "shardgen/checkpoint.h"

typedef struct sg_matcher {
    const sg_checkpoint *checkpoint;
    const sg_plan *plan;
    bool convert;
    bool *is_wanted; // for each stored scale, whether the plan has it; NULL until that matters
} sg_matcher;

sg_matcher sg_matcher_new(const sg_checkpoint *checkpoint, const sg_plan *plan,
                          const sg_load_options *options);
void sg_matcher_free(sg_matcher *matcher);

// The stored tensors that make up one of the plan's, to be joined along `fused_dim`.
typedef struct sg_match {
    const sg_checkpoint *checkpoint;
    const char *const *names;
    int count, fused_dim;
} sg_match;

// Checks their shapes, types and scales too.
bool sg_match_tensor(sg_matcher *matcher, int tensor, sg_match *match, sg_error *error);

static inline const sg_stored *sg_match_part(const sg_match *match, int part) {
    return sg_checkpoint_find(match->checkpoint, match->names[part]);
}

// The scale of a part, unless the plan loads that itself. Only memory can fail it.
bool sg_match_scale(sg_matcher *matcher, const sg_stored *part, sg_scale *scale, sg_error *error);
