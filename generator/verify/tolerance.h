// How far apart two values of a tensor may be.
#pragma once

#include "verify/trial.h"

typedef struct Tolerance {
    double relative, absolute;
} Tolerance;

// Sets `typical` and `ancestry` of every whole.
void magnitudes_measure(Trial *trial);

// For a tensor that was computed twice in f64, adding up in different orders.
Tolerance tolerance_of_reordering(const Whole *whole);

// For one that another program computed in `dtype`.
Tolerance tolerance_of_type(const Whole *whole, sg_dtype dtype);

// The distance between two values as a fraction of what is allowed. A NaN agrees only with a NaN,
// and an infinity only with itself.
double tolerance_used(Tolerance tolerance, double value, double expected);
