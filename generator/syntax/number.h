// Arithmetic on numbers, as Python does it, but in 64 bits and with exact quotients left whole.
#pragma once

#include "syntax/expr.h"

bool value_is_number(Value value);
double value_real(Value number);

// Whether it is a number that is exactly whole.
bool value_whole(Value value, int64_t *whole);

// For messages: `2.5`, `a list`.
const char *value_text(Arena *arena, Value value);

// Applies an EXPR_OPERATOR to numbers. A sign ignores `right`.
bool number_operator(Diag *diag, const Expr *expr, Value left, Value right, Value *result);

// `float("-inf")`, `math.sqrt(E)`, `max(1, H // tp)`. NULL when the call is not one of these.
typedef struct NumberFunction NumberFunction;
const NumberFunction *number_function(const char *name, size_t arg_count);
bool number_call(Diag *diag, const Expr *call, const NumberFunction *function, Value first,
                 Value last, Value *result);

// Reports a use of a run-time size that cannot be planned.
bool fail_run_size(Diag *diag, Source source, const Formula *size);

// For an error that narrower run-time sizes would mend.
bool diag_help_bounds(Diag *diag);
