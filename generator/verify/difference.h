// Finds the element of a tensor that is furthest from what is expected, and describes it.
#pragma once

#include "verify/tolerance.h"

// Start from the first member.
typedef struct Difference {
    Tolerance tolerance;
    double worst;   // as tolerance_used() gives it
    double squares; // the sum of those of all the elements
    double value, expected;
    int64_t at;             // in the whole tensor
    int64_t count, checked; // elements out of tolerance, and all
} Difference;

// Compares `got` at `got_at` with the element of the whole tensor `expected` at `at`.
void difference_add(Difference *difference, const sg_operand *got, int64_t got_at,
                    const sg_operand *expected, int64_t at);

// `  wrong:   2 of 8 elements`, and a line on the worst.
void difference_describe(Text *out, const Difference *difference, const sg_operand *whole);

// `[3, 0] is 1.5, not 2: an error of ...`, to the end of the line.
void difference_describe_worst(Text *out, const Difference *difference, const sg_operand *whole);

// `[3, 0]`, for an offset in the whole tensor.
void describe_element(Text *out, const sg_operand *whole, int64_t at);
