// Evaluates expressions. Arithmetic on numbers is done at once; anything on tensors appends ops.
#pragma once

#include "ops/ops.h"
#include "syntax/number.h"

// What names mean. `find` returns false, with no error, for a name that it does not know. Embed
// this as the first member of a struct that holds the names.
typedef struct Env {
    bool (*find)(const struct Env *env, const char *name, Value *value);

    // Optional. After the error for an unknown name or op, offers the names that were possible.
    void (*offer)(const struct Env *env, const Expr *unknown, Nearest *nearest);
} Env;

// Tensors that it makes are left without names. A builder without a library allows no ops.
bool eval(Builder *builder, const Env *env, const Expr *expr, Value *value);
