// The scales of quantised weights.
#pragma once

#include "shardgen/safetensors.h"

// Each element of `stored` multiplies one block of the weight. Blocks at the far edges may be cut.
typedef struct sg_scale {
    const sg_stored *weight, *stored;
    int64_t block[SG_MAX_DIMS];
} sg_scale;

// The scale beside a weight of one byte an element. `stored` is NULL when it has none.
sg_scale sg_scale_find(const sg_checkpoint *checkpoint, const sg_stored *weight);

// Works out `block`. It fails if the checkpoint leaves the weight's values in any doubt.
bool sg_scale_resolve(const sg_checkpoint *checkpoint, sg_scale *scale, sg_error *error);

// As sg_convert(), from `count` elements of the weight at `offset`, times their scales.
void sg_scale_convert(void *to, sg_dtype to_type, const sg_scale *scale, int64_t offset,
                      int64_t count);
