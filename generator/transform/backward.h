// The backward pass.
#pragma once

#include "ops/ops.h"

// Appends the ops that differentiate `loss`, a floating-point scalar, and names their tensors. Each
// tensor in `wrt`, which must be floating-point too, gets its `gradient`, which becomes an output.
// Every forward tensor must have its name by now; pins are matched afterwards.
// With `is_mirrored`, it fills in each op's `gradients`.
bool add_backward(Builder *builder, Tensor *loss, Tensors wrt, const sg_dtype *dtype,
                  bool is_mirrored, Source source);
