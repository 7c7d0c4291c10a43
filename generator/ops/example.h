// The example calls that every op comes with. In them, `f5x6` is a new f32 tensor of shape [5, 6],
// `p5x6` the same with positive values, `i5` one of i64, and `b` a bool without dimensions.
#pragma once

#include "ops/def.h"

typedef struct Example {
    const char *call; // `sum(f5x6, 1)`
    Tensors inputs;   // in order, each named as it is in the call
    Tensors results;
} Example;

Strings example_calls(Arena *arena, const OpDef *def);

// Appends the call, and its inputs, to the builder's graph. A size that is the `max` of one of the
// graph's run-time sizes follows it.
bool example_apply(Builder *builder, const char *call, Example *example);
