// Which of the forward pass's values wait for the backward pass, and which are made again.
#pragma once

#include "schedule/thrift.h"

// Counts from 1, with gaps, up to the number of scopes. It is 0 outside the layers.
static inline size_t layer_number(const Tensor *tensor) {
    return tensor->scope->layer ? tensor->scope->layer->index + 1 : 0;
}

// By TensorValue.index. Those that the job wants dropped, and those that cost less to make again
// than to keep.
const bool *choose_drops(Arena *arena, const Plan *plan, Thrift thrift);

typedef struct DropCost {
    double kept_bytes, seconds;
} DropCost;

// By layer_number().
const DropCost *cost_of_drops(Arena *arena, const Plan *plan, const bool *drops);
