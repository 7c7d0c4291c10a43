// A condition on an export's sizes, and whether it holds for every value that they may take.
#pragma once

#include "base/vec.h"

#include <stdint.h>

// Of brackets and operators. Each level leaves at most one value waiting.
enum { DEEPEST_CONDITION = 128 };

typedef enum Operation {
    PUSH_NUMBER,
    PUSH_SYMBOL,

    // Of the last two values.
    DO_ADD,
    DO_SUBTRACT,
    DO_MULTIPLY,
    DO_DIVIDE,
    DO_FLOOR_DIVIDE,
    DO_MODULO,
    DO_POWER,
    DO_MIN,
    DO_MAX,
    DO_LESS,
    DO_AT_MOST,
    DO_GREATER,
    DO_AT_LEAST,
    DO_EQUAL,
    DO_UNEQUAL,

    // Of the last one.
    DO_NOTHING,
    DO_NEGATE,
    DO_NOT,
    DO_ABS,
    DO_FLOOR,
    DO_CEIL,
    DO_TRUNC,
    DO_SQRT,
} Operation;

typedef struct Instruction {
    Operation operation;
    double number; // or the factor of the symbol
    size_t symbol; // in ImportModel.symbols
} Instruction;

typedef struct Condition {
    const char *original;  // as the file has it
    const char *text;      // for users; at first with a SYMBOL_MARK for each PUSH_SYMBOL
    VEC(Instruction) code; // in postfix order; empty if the decoder did not understand it
} Condition;

// A symbol is `step` times any number from `first` to `last`: the same number as its `leader`,
// whose bounds count, and which is itself unless both follow one run-time size.
typedef struct SizeChoices {
    int64_t step, first, last;
    size_t leader;
} SizeChoices;

typedef enum Truth { ALWAYS, NOT_ALWAYS, UNDECIDED } Truth;

// `symbols` has one for each symbol. After NOT_ALWAYS, each one's `first` gives a case that fails.
// The work is taken from `budget`, and the answer is UNDECIDED once that is spent.
Truth condition_holds(const Condition *condition, SizeChoices *symbols, int64_t *budget);
