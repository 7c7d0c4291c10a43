// What the ops that work element by element share.
#pragma once

#include "ops/infer.h"

// An op's `variant`: the type of its result.
enum {
    PROMOTED,   // that of its operands together
    NUMERIC,    // the same, but it takes no bool
    INTEGRAL,   // the same, but it takes no floating-point type
    FLOATING,   // integers become floating-point
    PREDICATE,  // bool
    LIKE_FIRST, // that of its first input
    SELECTED,   // that of its operands after the first
};

bool infer_elementwise(Inference *in);
