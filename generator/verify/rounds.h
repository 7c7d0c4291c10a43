// The values that the run-time sizes take in turn.
#pragma once

#include "layout/size.h"

enum { ROUND_COUNT = 5 };

// Gives each size a value for the round, on a mesh of so many ranks. False if it has found none
// that meet the bounds of the derived sizes.
bool round_sizes(const RunSizes *sizes, int round, int rank_count, int64_t *values);
