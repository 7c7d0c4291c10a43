// A few ops that stand apart from the graph: a call's decomposition or gradient.
#pragma once

#include "ops/def.h"

typedef struct Body {
    size_t first_tensor, tensor_count; // the indices of its tensors; the inputs come first
    size_t first_op;
    Tensors inputs, results;
    VEC(Op *) ops;
} Body;

// What is appended to the graph between these two is taken off it again, and kept in the body.
Body *body_begin(Builder *builder);
void body_end(Builder *builder, Body *body);

Tensor *body_add_input(Builder *builder, Body *body, sg_dtype dtype, const Shape *shape);

// Appends its ops to the graph, on these inputs. NULL after an error.
Tensor **body_replay(Builder *builder, const Body *body, Tensor *const *inputs, Source source);

// Where a tensor of the body goes in an array of `tensor_count`.
static inline size_t body_slot(const Body *body, const Tensor *tensor) {
    return tensor->index - body->first_tensor;
}

static inline bool op_is_random(const Op *op) {
    return op->call->rule->adjustments & SG_ADJUST_SEED;
}
