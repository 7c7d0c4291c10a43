// The dims that a call's keyword arguments set, inside that call and those nested in it.
#pragma once

#include "front/module.h"

typedef struct Override {
    const Expr *argument;
    Value value;
    bool used;
} Override;

typedef struct Overrides {
    Env env;
    const Env *outer;
    VEC(Override) list;
    bool repeats;
    int64_t repeat; // 1 unless it `repeats`
} Overrides;

// The position of the input that an argument's keyword names, or -1.
long overrides_input_named(const Module *callee, const Expr *argument);

// Evaluates the keywords of a line that calls a module, but for those that name its inputs. The
// list in `*overrides` is emptied first, so one can be used again.
bool overrides_read(Constants caller, const Env *outer, const Line *line, Overrides *overrides);

// The env of the call. Calls that set the same values get the same one from `known`, so that
// what depends only on dims is worked out once.
const Env *overrides_intern(Arena *arena, Map *known, const Overrides *overrides);

// After the call, fails on a keyword that is no dim and that nothing read.
bool overrides_check_used(Diag *diag, const Env *env, const Line *line);
