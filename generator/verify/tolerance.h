// How far apart two values of a tensor may be.
#pragma once

#include "verify/trial.h"

typedef struct Tolerance {
    double relative, absolute;
} Tolerance;

// Sets `typical` and `ancestry` of every whole.
void magnitudes_measure(Trial *trial);

// Whether its terms cancel to nothing, as they do in the gradient of a bias before a softmax.
bool is_residue(const Whole *whole);

// For a tensor that was computed twice in f64, adding up in different orders.
Tolerance tolerance_of_reordering(const Whole *whole);

// How far rounding takes a tensor from its exact value: relative to each element and a typical one
// together, and with a margin, since another program rounds otherwise.
typedef struct Drift {
    double usual, largest;
} Drift;

Drift drift_of(const Whole *exact, const Whole *rounded_run);

// For a tensor that another program stored as `dtype`, after drifting by so much.
Tolerance tolerance_of_type(const Whole *whole, sg_dtype dtype, double drift);

// The distance between two values as a fraction of what is allowed. A NaN agrees only with a NaN,
// and an infinity only with itself.
double tolerance_used(Tolerance tolerance, double value, double expected);
