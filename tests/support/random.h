// Seeded random numbers for property tests: the same on every machine.
#pragma once

#include <stdint.h>

typedef struct Random {
    uint64_t state;
} Random;

// From `low` to `high`, both included.
int random_between(Random *random, int low, int high);
