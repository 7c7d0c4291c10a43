// The sizes of an export, which may be symbolic. A plan has a symbol either as a run-time size or
// at the value that it had in the example inputs, its hint.
#pragma once

#include "base/vec.h"
#include "ir/value.h"

typedef struct Symbol {
    const char *id;          // the file's name for it: "s77"
    int64_t hint;            // 0: unknown
    int64_t upper;           // the export's bound; 0: none
    const struct Var *input; // the first that has a multiple of it as a dimension, if any
    int dim;
    RunSize size;  // a decoder sets only its `index`, in ImportModel.symbols
    Size value;    // of that, while the types are checked
    bool varies;   // it is that run-time size
    bool is_stuck; // it varies, but the guards leave it no value but its hint
} Symbol;

// In a text, where the next symbol goes once it has a name.
#define SYMBOL_MARK "$"

// Equal ones are the same pointer.
typedef struct SymbolicSize {
    const char *text;    // as the file has it; NULL for a number
    const char *formula; // as a plan has it, with a SYMBOL_MARK for each symbol; NULL if none can
    int64_t hint;
    Value real_hint; // unless it is None, in place of `hint`: a float or a bool
    bool from_data;  // it has no hint
    VEC(Symbol *) symbols;
    bool is_product; // of `factor` and its symbols
    int64_t factor;
} SymbolicSize;

bool symbolic_varies(const SymbolicSize *size);

// What it is in the example inputs.
Value hint_value(const SymbolicSize *size);

// `2 * batch + 1`, with its hint for each symbol that does not vary. NULL if no plan can write it.
const char *size_text(Arena *arena, const SymbolicSize *size);
