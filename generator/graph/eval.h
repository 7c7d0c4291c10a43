// Evaluates expressions. Arithmetic on numbers is done at once; anything on tensors appends ops.
#pragma once

#include "ops/ops.h"
#include "read/expr.h"

// What names mean. `find` returns false, with no error, for a name that it does not know. Embed
// this as the first member of a struct that holds the names.
typedef struct Scope {
    bool (*find)(const struct Scope *scope, const char *name, Value *value);
} Scope;

// Tensors that it makes are left without names.
bool eval(Builder *builder, const Scope *scope, const Expr *expr, Value *value);
