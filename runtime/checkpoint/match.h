// Finds a plan's tensors in a checkpoint.
#pragma once

#include "parts.h"
#include "scale.h"
#include "shardgen/checkpoint.h"

typedef struct sg_matcher {
    const sg_checkpoint *checkpoint;
    const sg_plan *plan;
    bool convert;
    bool converts_integers;
    bool *is_wanted; // for each stored scale, whether the plan has it; NULL until that matters
} sg_matcher;

sg_matcher sg_matcher_new(const sg_checkpoint *checkpoint, const sg_plan *plan,
                          const sg_load_options *options);
void sg_matcher_free(sg_matcher *matcher);

// Where the tensor is looked for.
sg_parts sg_parts_of(const sg_matcher *matcher, int tensor);

// Each run of `joined` parts is joined along `fused_dim`. If there are several runs, they are
// stacked along the first dimension.
typedef struct sg_match {
    sg_parts parts;
    int64_t joined;
    int fused_dim;
} sg_match;

// Checks their shapes, types and scales too.
bool sg_match_tensor(sg_matcher *matcher, int tensor, sg_match *match, sg_error *error);

// The same, and that no weight would be parted from its scale.
bool sg_match_parameter(sg_matcher *matcher, int tensor, sg_match *match, sg_error *error);

// The scale of a part, unless the plan loads that itself. Only memory can fail it.
bool sg_match_scale(sg_matcher *matcher, const sg_stored *part, sg_scale *scale, sg_error *error);
