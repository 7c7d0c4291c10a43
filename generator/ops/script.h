// Runs the scripts that ops are defined in: `as`, `decomposition` and `gradient`.
//
// They are statements of the plan language, but a name may be assigned again, and a tensor `x` also
// gives `x.shape`, `x.ndim` and `x.dtype`. Guards are decided before any statement runs.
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
Locals names_of_call(Builder *builder, const Bound *bound, Tensor *const *inputs);

void names_set(Locals *names, const char *name, Value value);
void names_fix(Locals *names, const char *name, Value value);

// The latest value; NULL for a name that has none.
const Value *names_get(const Locals *names, const char *name);

// Runs only the statements that the wanted names depend on.
bool script_run(Locals *names, Script script, const char *const *wanted, size_t wanted_count);
