// Runs the scripts that ops are defined in: `as`, `decomposition` and `gradient`.
//
// They are statements of the plan language, but a name may be assigned again, and a tensor `x` also
// gives `x.shape`, `x.ndim`, `x.dtype` and `x.is_complex`. Guards are decided before any statement
// runs.
#pragma once

#include "ops/def.h"
#include "ops/eval.h"

typedef struct Local {
    const char *name;
    Value value;
    bool is_final; // the statements that assign it are skipped
} Local;

typedef struct Locals {
    Env env;
    Builder *builder;
    const OpDef *def;
    VEC(Local) variables;
} Locals;

// The arguments of `bound`, on these inputs.
Locals locals_of_call(Builder *builder, const BoundCall *bound, Tensor *const *inputs);

void locals_set(Locals *locals, const char *name, Value value);
void locals_fix(Locals *locals, const char *name, Value value);

// The latest value; NULL for a name that has none.
const Value *locals_get(const Locals *locals, const char *name);

// Runs only the statements that the wanted names depend on.
bool script_run(Locals *locals, Script script, const char *const *wanted, size_t wanted_count);

// Runs every statement whose guards hold when its turn comes. A loop runs `laps` times, which
// is at least 1.
bool script_run_all(Locals *locals, Script script, int laps);

// The `count` tensors that a name has. NULL after an error.
Tensor **tensors_named(Locals *locals, const char *wanted, size_t count);

// The `count` tensors that the op's decomposition gives to a name. NULL after an error.
Tensor **decomposition_run(Locals *locals, const char *wanted, size_t count);
