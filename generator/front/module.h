// Modules, parsed once however often they are called. The plan's top level is one too.
#pragma once

#include "front/declaration.h"

typedef struct Module Module;

typedef struct Line {
    const Statement *statement;
    Module *callee;   // NULL unless the right side calls a module
    int64_t op_count; // without those of the callee
} Line;

struct Module {
    const Node *name;                              // NULL at the top
    const Node *inputs, *outputs, *updates, *rule; // only `rule` may be NULL
    Map input_entries;                             // by name
    const Expr *flops;                             // of a custom op; may be NULL
    Strings keywords;                              // all that any call of a custom op passes
    VEC(Declaration) declarations;
    VEC(Line) lines;
    int64_t op_count; // of all its lines
};

typedef struct Modules {
    Module top;
    VEC(Module *) list;
    sg_dtype dtype; // the default
} Modules;

// NULL after an error.
const Modules *modules_read(Arena *arena, Diag *diag, const Node *root);

bool fail_too_many_ops(Diag *diag, Source source);
