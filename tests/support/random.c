#include "support/random.h"

#include <stdlib.h>

int random_between(Random *random, int low, int high) {
    random->state = random->state * 6364136223846793005U + 1442695040888963407U;
    uint64_t bits = (random->state ^ random->state >> 29) * 0xbf58476d1ce4e5b9U >> 33;
    return low + (int)(bits % (uint64_t)(high - low + 1));
}

Seeds random_seeds(long count) {
    const char *seed = getenv("SHARDGEN_RANDOM_SEED"), *plans = getenv("SHARDGEN_RANDOM_PLANS");
    long first = seed ? strtol(seed, NULL, 10) : 0;
    return (Seeds){first, first + (plans ? strtol(plans, NULL, 10) : count)};
}
