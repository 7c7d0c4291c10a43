// The elements that two shards have in common, and the strided copies that carry them.
#pragma once

#include "shardgen/device.h"
#include "shardgen/kernel.h"

// The indices that one rank holds.
typedef struct Holding {
    int dim_count;
    sg_indices dims[SG_MAX_DIMS];
    const sg_placement *layout;

    // Where parts differ in their copies, so do the ranks that share them. Along these axes, only
    // those parts count of which this rank has the same copy as the rank at `like`.
    unsigned sieved_axes;
    const int *like;
} Holding;

// Of a tensor like `shard`, at any coordinates.
void sg_holding_init(Holding *holding, const sg_operand *shard, const int coords[SG_MAX_AXES]);

// The first run that counts from `*local` on, which becomes its place. Empty when there is none.
sg_range sg_holding_run(const Holding *holding, int dim, int64_t *local);

typedef struct Region {
    const Holding *from, *to;
    int64_t numel, counts[SG_MAX_DIMS];
    int64_t skipped[SG_MAX_DIMS]; // the common indices that come before it
} Region;

void sg_region_init(Region *region, const Holding *from, const Holding *to);

// Keeps one of `count` near-equal slices.
void sg_region_slice(Region *region, int index, int count);

// A packed region is dense and row-major.
typedef enum Way { PACK, UNPACK, DIRECT } Way;

// A box, by its offsets in bytes.
typedef struct Patch {
    int64_t target, source;
    sg_box box;
} Patch;

typedef bool PatchFn(void *user, const Patch *patch);

// Covers the region with as few patches as its strides allow. False when `visit` stopped it.
bool sg_region_each_patch(const Region *region, Way way, size_t element_size, PatchFn *visit,
                          void *user);

// Where patches are copied.
typedef struct Copier {
    const sg_device *device;
    void *self, *target;
    const void *source;
} Copier;

// A PatchFn whose `user` is a Copier.
bool sg_copy_patch(void *copier, const Patch *patch);
