// The names of the backward pass's tensors.
#pragma once

#include "ir/graph.h"

// The gradient of `h` is `h.grad`, and the other tensors of the backward pass of the op that made
// `h` are `h.grad~1`, `h.grad~2`, ..., so that an edit renames nothing elsewhere. The gradients of
// `wrt` become outputs. `grads` has an entry, or NULL, for each of the forward tensors.
bool name_gradients(Graph *graph, Diag *diag, Tensors wrt, Tensor *const *grads,
                    size_t forward_count, const Tensor *loss);
