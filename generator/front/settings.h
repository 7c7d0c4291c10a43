// The dims that a call's keyword arguments set, inside that call and those nested in it.
#pragma once

#include "front/module.h"

typedef struct Setting {
    const Expr *argument;
    Value value;
    bool used;
} Setting;

typedef struct Settings {
    Env env;
    const Env *outer;
    VEC(Setting) list;
    bool repeats;
    int64_t repeat; // 1 unless it `repeats`
} Settings;

// The position of the input that an argument's keyword names, or -1.
long settings_input_named(const Module *callee, const Expr *argument);

// Evaluates the keywords of a step that calls a module, but for those that name its inputs. The
// list in `*settings` is emptied first, so one can be used again.
bool settings_read(Constants caller, const Env *outer, const Line *step, Settings *settings);

// The env of the call. Calls that set the same values get the same one from `known`, so that
// what depends only on dims is worked out once.
const Env *settings_intern(Arena *arena, Map *known, const Settings *settings);

// After the call, fails on a keyword that is no dim and that nothing read.
bool settings_check_used(Diag *diag, const Env *env, const Line *step);
