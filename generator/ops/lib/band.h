// Finds that a mask is banded, as that of sliding-window attention is, from the ops that made it.
#pragma once

#include "ir/graph.h"

// In its last two dimensions, the mask is false, or -inf, unless `low <= column - row <= high`.
typedef struct Band {
    double low, high; // whole numbers, or infinite
} Band;

Band band_of(const Tensor *mask);
