// Evaluates each statement as it is written, on a graph of its own, to compare the library's shapes
// with the export's and to find the ops that the library cannot take.
#pragma once

#include "import/pt2/program.h"
#include "ops/eval.h"

typedef struct TypeCheck {
    Env env;
    Builder builder;
    Map values; // by name
} TypeCheck;

// Errors go to `diag`.
TypeCheck *trial_new(const Program *program, Arena *arena, Diag *diag);

// Whether the library has the op that the step's call begins with.
bool trial_knows(const TypeCheck *trial, const FxNode *step);

// Makes the tensor known, with the type that the export gives it.
bool trial_declare(TypeCheck *trial, const Var *var);

// False when the library refuses the call.
bool trial_eval(TypeCheck *trial, const char *call, Value *value);

// Whether the step's call gave the results that the export has.
bool trial_compare(TypeCheck *trial, const FxNode *step, Value value);
