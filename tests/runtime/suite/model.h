// Who holds what, worked out index by index from the words of the plan language.
#pragma once

#include "shardgen/plan.h"

// The global indices that a rank holds of one dimension, but for any `On`. Free `at`.
typedef struct Held {
    int64_t *at, count;
} Held;

Held model_indices(const sg_mesh *mesh, const sg_placement *layout, const int *coords, int dim,
                   int64_t size);

// The row-major offsets, in the whole tensor, of the elements of a rank's shard.
Held model_elements(const sg_mesh *mesh, const sg_placement *layout, const int *coords,
                    const int64_t *dims, int dim_count);

// How many ranks along an axis hold partial values of the same elements.
int model_pending_ways(const sg_mesh *mesh, const sg_placement *layout, int axis);

// Zeroed. It ends the program when memory runs out.
void *must_allocate(int64_t count, size_t size);
