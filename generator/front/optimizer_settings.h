// What the `optimizer` key says, read and checked.
#pragma once

#include "front/instance.h"

typedef struct OptimizerSettings {
    Source source;
    const char *op; // `adamw` or `sgd`, unless there is a `module`
    Module *module;
    Strings moments; // of an op: its inputs that are state, in the order of its results
    Exprs arguments; // by keyword, for the op or module
    const Node *lr;  // unless it is among those: the name of a scalar
    double clip;     // 0: none
    sg_dtype dtype;
    AxisSet shard;
} OptimizerSettings;

bool optimizer_settings_read(const Instance *top, const Node *node, OptimizerSettings *settings);

Expr *keyword_argument(Arena *arena, const char *keyword, Value value, Source source);
