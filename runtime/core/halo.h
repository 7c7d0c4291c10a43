// Shards that overlap, or are shifted. See sg_halo.
#pragma once

#include "shardgen/layout.h"

// NULL if the dimension has none.
const sg_halo *sg_halo_of(const sg_mesh *mesh, const sg_placement *layout, int dim);

// Whether its shards are terms, which a move to another layout adds up.
bool sg_halos_add(const sg_mesh *mesh, const sg_placement *layout);

int64_t sg_halo_places(const sg_halo *halo, int64_t size);

// A halo's `sizes` count places. Without it, a shard that ends at place `end` ends at this index.
int64_t sg_halo_plain_end(const sg_halo *halo, int64_t end, int64_t size);

// Turns a rank's places into the indices that they cover. The places make at most a third of
// SG_MAX_RANGES runs.
void sg_halo_cover(sg_indices *held, const sg_halo *halo, int64_t size);

// The most indices that any rank holds, and the most of those that it would lack without the halo.
typedef struct HaloExtent {
    int64_t held, foreign;
} HaloExtent;

HaloExtent sg_halo_extent(const sg_mesh *mesh, const sg_placement *layout, int dim, int64_t size);
