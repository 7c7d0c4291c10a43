// The memory of a context's set-up, which is freed all at once, and a table for sharing within it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Pool {
    union PoolBlock *blocks;
} Pool;

// Zeroed; NULL when memory runs out.
void *sg_pool_take(Pool *pool, size_t count, size_t size);
void sg_pool_free(Pool *pool);

#define TAKE(pool, Type, count) ((Type *)sg_pool_take(pool, (size_t)(count), sizeof(Type)))

typedef struct Shared {
    struct SharedEntry *entries;
    size_t mask;
} Shared;

bool sg_shared_init(Shared *table, Pool *pool, size_t most);

// The place of the value for a key of three pointers, the first not NULL. It starts as NULL.
void **sg_shared_at(const Shared *table, const void *first, const void *second, const void *third);
