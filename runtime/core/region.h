// The elements that two shards have in common, and the strided copies that carry them.
#pragma once

#include "shardgen/device.h"
#include "shardgen/kernel.h"

// The indices that one rank holds.
typedef struct Holding {
    bool is_held; // false where `On` leaves it out
    int dim_count;
    sg_indices dims[SG_MAX_DIMS];
    const sg_placement *layout;

    // The replica filter. Where parts differ in their copies, so do the ranks that share them.
    // Along these axes, only those parts count of which this rank has the same copy as the rank at
    // `like`.
    unsigned filtered_axes;
    const int *like;
} Holding;

// Of a tensor like `shard`, at any coordinates.
void sg_holding_init(Holding *holding, const sg_operand *shard, const int coords[SG_MAX_AXES]);

// The first run that counts from `*local` on, which becomes its place. Empty when there is none.
sg_range sg_holding_run(const Holding *holding, int dim, int64_t *local);

// Packed, a region is dense and row-major. Its elements are numbered in that order.
typedef struct Region {
    const Holding *from, *to;
    int64_t numel, counts[SG_MAX_DIMS];

    // Where it starts in each shard, in elements, if it lies there packed already; otherwise -1.
    int64_t source_offset, target_offset;
} Region;

void sg_region_init(Region *region, const Holding *from, const Holding *to);

// From the source shard to a packed buffer, from that to the target shard, or from shard to shard.
typedef enum Way { PACK, UNPACK, DIRECT } Way;

// A box, by its offsets in bytes.
typedef struct Patch {
    int64_t target, source;
    sg_box box;
} Patch;

typedef bool PatchFn(void *user, const Patch *patch);

// Covers a range of the region's elements with as few patches as its strides allow. The packed
// buffer holds just that range. False when `visit` stopped it.
bool sg_region_each_patch(const Region *region, sg_range elements, Way way, size_t element_size,
                          PatchFn *visit, void *user);

// Where patches are copied.
typedef struct Copier {
    const sg_device *device;
    void *self, *target;
    const void *source;
    sg_dtype dtype; // only where they are added
} Copier;

static inline sg_box sg_patch_box(const Copier *copier, const Patch *patch) {
    sg_box box = patch->box;
    box.target = (char *)copier->target + patch->target;
    box.source = (const char *)copier->source + patch->source;
    return box;
}

// A PatchFn whose `user` is a Copier.
bool sg_copy_patch(void *copier, const Patch *patch);
