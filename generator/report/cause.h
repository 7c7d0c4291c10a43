// Traces a tensor's placement on one mesh axis back to what decided it.
#pragma once

#include "schedule/plan.h"

typedef VEC(const TensorValue *) Chain;

// The shortest run of copies, each made from the one before, that hands a placement on from a pin
// to `last`. Where no pin is upstream, it starts at the nearest copy that got its placement from
// no other. Moves that leave the axis alone are left out.
Chain chain_of_cause(Arena *arena, const Plan *plan, const TensorValue *last, int axis);

// Whether a pin gives this copy its placement on the axis.
bool copy_is_pinned(const Plan *plan, const TensorValue *copy, int axis);

// The first op to read what a move gives, perhaps after further moves; NULL if none does.
const Step *step_served(const Plan *plan, const Step *move);
