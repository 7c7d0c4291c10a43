// What a step of several micro-batches adds to the graph of one.
#pragma once

#include "ops/ops.h"

// Makes `loss` the mean over the micro-batches, and returns the tensor that is the loss of one.
// NULL after an error.
Tensor *average_loss(Builder *builder, Tensor *loss);

// Moves each op from `first` on up to just after the op that makes the last of its inputs, and
// into that op's block.
void hoist_ops(Graph *graph, size_t first);
