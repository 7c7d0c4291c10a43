// The sizes of an export, which may be symbolic. A plan has a symbol either as a run-time size or
// at the value that it had in the example inputs, its hint.
#pragma once

#include "base/vec.h"
#include "layout/shape.h"

typedef struct Symbol {
    const char *id;           // "s77"
    const char *name;         // in the plan
    int64_t hint;             // 0: unknown
    int64_t lower, upper;     // the export's bounds; 0: none
    int64_t max, multiple_of; // in the plan
    const struct Var *input;  // the first that has a multiple of it as a dimension, if any
    int dim;
    size_t index; // in Sizes.symbols
    bool varies;  // it is a run-time size
} Symbol;

typedef struct SymbolicSize {
    const char *text; // sympy's `srepr`; NULL for a number
    int64_t hint;
    bool from_data;        // it has no hint
    const char *real_hint; // in place of `hint`, for a symbolic float or bool
    VEC(Symbol *) symbols;
    bool is_product; // of `factor` and its symbols
    int64_t factor;
} SymbolicSize;

typedef struct Sizes {
    Arena *arena;
    Map by_value, by_text, symbols_by_id;
    VEC(Symbol *) symbols; // those that inputs have, in order
} Sizes;

// These intern. `text` is sympy's `srepr` of the expression; NULL when it does not parse.
const SymbolicSize *size_of_number(Sizes *sizes, int64_t number);
const SymbolicSize *size_of_expression(Sizes *sizes, const char *text, SymbolicSize hints);

// Gives the size as `factor` times `*symbol`, which varies or is NULL. False when it is no such
// product.
bool size_resolve(const SymbolicSize *size, int64_t *factor, const Symbol **symbol);

// `2 * batch`. False, as above.
bool size_print(Text *text, const SymbolicSize *size);
