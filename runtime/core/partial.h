// How values are shared among the ranks along which a reduction is pending.
#pragma once

#include "shardgen/kernel.h"

// The one reduction that is pending, with SG_AVG as SG_SUM; SG_COMPLETE when there is none.
sg_reduction sg_pending_reduction(const sg_operand *shard);

// What the sum over all pending ranks is divided by.
int sg_pending_divisor(const sg_operand *shard);

// The bits of the element that changes no result.
uint64_t sg_identity_bits(sg_dtype dtype, sg_reduction reduction);

// As in sg_call.
bool sg_is_first_summand(const sg_operand *shard);

// What one rank does so that each value counts once when axes become partial.
typedef struct Contribution {
    bool keeps;                      // its values; else it holds the identity alone
    unsigned from_filter, to_filter; // axes, as in Holding, that keep first copies only
    int multiplier, divisor;
} Contribution;

Contribution sg_contribution(const sg_placement *from, const sg_operand *to);

extern const int sg_first_coords[SG_MAX_AXES];
