// Seeded random numbers for property tests: the same on every machine.
#pragma once

#include <stdint.h>

typedef struct Random {
    uint64_t state;
} Random;

// From `low` to `high`, both included.
int random_between(Random *random, int low, int high);

// The seeds that a property test tries: `count` of them from 0, unless SHARDGEN_RANDOM_PLANS and
// SHARDGEN_RANDOM_SEED give another number and another start.
typedef struct Seeds {
    long first, end;
} Seeds;

Seeds random_seeds(long count);
