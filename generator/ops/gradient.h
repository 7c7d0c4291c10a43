// The gradient of one op, for the backward pass.
#pragma once

#include "ops/ops.h"

// False for an op such as `floor` or `detach`, whose results the backward pass takes as constants.
bool op_has_gradient(const Op *op);

// True when the op states its gradient. Otherwise differentiate the ops of `op_decompose`.
bool op_states_gradient(const Op *op);

// Appends ops that make, from the results' gradients (NULL where there is none), those of the
// wanted inputs, each in its input's shape and type. One that is zero is NULL, and so is the
// whole list after an error.
Tensor **op_differentiate(Builder *builder, const Op *op, Tensor *const *result_grads,
                          const bool *wanted);

// Appends the op's decomposition, on its own inputs, and returns its results. NULL after an
// error.
Tensor **op_decompose(Builder *builder, const Op *op);
