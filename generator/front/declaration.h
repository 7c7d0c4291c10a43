// The entries of `inputs`, `params` and `state`.
#pragma once

#include "front/pins.h"

typedef struct Declaration {
    const Node *name;
    sg_role role;
    sg_dtype dtype;
    bool frozen, requires_grad;
    const Expr *shape, *range; // `range` may be NULL
    const Node *layout;        // so may this
} Declaration;

// Set its `role`, and its `dtype` to the default, first.
bool declaration_read(Arena *arena, Diag *diag, const Entry *entry, Declaration *declaration);

// Adds the tensor, still without a name, and claims its layout. `cache` keeps what has been
// worked out for each set of dims. NULL after an error.
Tensor *declaration_apply(Constants constants, const Declaration *declaration, Map *cache,
                          Pins *pins);

// Leaves `*dtype` as it is when `node` is NULL.
bool dtype_read(Diag *diag, const Node *node, sg_dtype *dtype);

// Fails unless the node can name a tensor.
bool check_tensor_name(Diag *diag, const Node *name);
