// An op being split by one mesh axis after another. Each axis splits the local op that those before
// it left, just as each placement of a layout splits what those before it left.
#pragma once

#include "shard/strategy.h"

typedef struct FactorState {
    Extent extent;
    Digits digits;
    sg_placement cut; // by the axis at hand, in local terms; no pieces when it has none
} FactorState;

typedef struct Split {
    Layouts *layouts;
    const Rule *rule;
    FactorState *factors;
    Choice choice; // of the axis at hand
    int axis_size;
} Split;

// `factors` has room for those of the rule.
void split_start(Split *split, Layouts *layouts, const Rule *rule, FactorState *factors);

// Takes up an axis's choice. False if the rule forbids it.
bool split_choose(Split *split, const Choice *choice, int axis);

// What that choice means for one operand. False if it has no spelling.
bool split_placement(const Split *split, int port, sg_placement *placement);

// Leaves the local op to the next axis.
void split_advance(Split *split);

// The product of the factors of a dimension from `first` up to `end`.
Extent split_extent(const Split *split, const RuleDim *dim, int first, int end);
