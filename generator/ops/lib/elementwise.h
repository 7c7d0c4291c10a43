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

#define ELEMENTWISE(op, params, type, ...)                                                         \
    {                                                                                              \
        .name = (op), .signature = (params), .infer = infer_elementwise, .variant = (type),        \
        __VA_ARGS__                                                                                \
    }

#define UNARY(op, type, ...) ELEMENTWISE(op, "input", type, .examples = "f5x6", __VA_ARGS__)

#define OF_TENSORS(op, type, ...)                                                                  \
    ELEMENTWISE(op, "input, other", type, .examples = "f5x6, f6 | f5x1, f1x6", __VA_ARGS__)

#define BINARY(op, type, ...)                                                                      \
    ELEMENTWISE(op, "input: operand, other: operand", type,                                        \
                .examples = "f5x6, f6 | f5x1, f1x6 | f5x6, 0.75", __VA_ARGS__)
