// What `generate` writes of a plan, in memory.
#pragma once

#include "lock/lock.h"

typedef struct Generated {
    const char *header, *source;
    Lock *lock; // read back from its text
} Generated;

Generated generated_from(Arena *arena, const Plan *plan);
