// The gradient of one op, for the backward pass.
#pragma once

#include "ops/ops.h"

// False for an op such as `floor` or `detach`, whose results the backward pass takes as constants.
bool op_has_gradient(const Op *op);

// True when the op states its gradient. Otherwise differentiate the ops of `op_unfold`.
bool op_states_gradient(const Op *op);

// Appends ops that make, from the results' gradients (NULL where there is none), those of the
// wanted inputs, each in its input's shape and type. One that is zero is NULL, and so is the
// whole list after an error.
Tensor **op_differentiate(Builder *builder, const Op *op, Tensor *const *result_grads,
                          const bool *wanted);

// Appends the ops that `op` means, on its own inputs, and returns their results. NULL after an
// error.
Tensor **op_unfold(Builder *builder, const Op *op);
