// What can be said of a dimension's local size for all ranks at once, cut after cut.
#pragma once

#include "layout/layout.h"

enum { MOST_PARTS = 256 };

typedef struct Extent {
    int64_t largest;
    int64_t grain; // divides the size on every rank, whatever the run-time sizes are
} Extent;

Extent extent_of(int64_t size, const Formula *varies);

static inline Extent extent_of_dim(const Shape *shape, int dim) {
    return extent_of(shape->dims[dim], shape->varies[dim]);
}

// Whether every rank that holds any of it holds the same amount.
static inline bool extent_is_steady(Extent extent) {
    return extent.grain == extent.largest;
}

// Into how many shards a placement cuts; with `parts`, the most of any part.
int64_t cut_ways(const sg_placement *cut, int axis_size);

// And into how many chunks it cuts a piece that has `copies`.
static inline int64_t cut_chunks(const sg_placement *cut, int axis_size, int64_t copies) {
    return axis_size / copies << cut->zigzag;
}

// Whether it has `sizes` or `zigzag`, and so no spelling with `parts` or `copies`.
static inline bool cut_is_irregular(const sg_placement *cut) {
    return cut->ends || cut->zigzag;
}

// One of a cut's `sizes`.
static inline int64_t cut_size_at(const sg_placement *cut, int coord) {
    return cut->ends[coord] - (coord ? cut->ends[coord - 1] : 0);
}

// The cut's `ends`, each times `times` over `over`, rounded up, and at most `most`.
const int64_t *cut_scaled_ends(Layouts *layouts, const sg_placement *cut, int64_t times,
                               int64_t over, int64_t most);

// The plain cut of a dimension of `size`, from which one with a halo is made.
sg_placement cut_without_halo(Layouts *layouts, sg_placement cut, int64_t size);

// The reverse: the cut of a halo's places that goes with a plain cut of the dimension.
sg_placement cut_of_places(Layouts *layouts, sg_placement cut, const sg_halo *halo, int64_t size);

// The `ends` for `ranks`, of which `groups` runs of `ways` each share `count` units of `unit`
// indices as evenly as they can, the first taking more. Any ranks after those get nothing.
const int64_t *sizes_balanced(Layouts *layouts, int64_t count, int64_t unit, int ways,
                              int64_t groups, int ranks);

// The most `copies` that still leave each of `count` indices a shard of its own; at least 1.
int copies_for(int64_t count, int ranks);

// Whether it splits, and no two ranks along the axis hold the same index.
bool cut_is_disjoint(const sg_placement *cut);

// The length of the first of `ways` shards of a piece, in whole blocks.
int64_t shard_length(int64_t size, int64_t block, int64_t ways);

// Whether every shard of every piece is as long as the others, at every run-time size.
bool cut_is_even(const sg_placement *cut, int axis_size, Extent extent);

// What a cut leaves on a rank.
Extent extent_after(Extent extent, const sg_placement *cut, int axis_size);

// Lists the pieces of a cut of a steady extent. Returns how many, or -1 when over MOST_PARTS or
// when it is irregular.
int64_t cut_list_parts(const sg_placement *cut, int64_t size, sg_part parts[MOST_PARTS]);

// Rewrites a placement in its simplest form. Returns why it cannot apply, or NULL.
const char *placement_simplify(Layouts *layouts, sg_placement *placement, int axis_size,
                               Extent extent);

// An even cut picks one digit of the index: there are `outer` values of the digits above it, and
// `ways` of its own. `outer` counts in the whole dimension, where `pieces` counts in what earlier
// axes left, so it stays the same when another axis comes or goes. The cut is exact if this
// describes it; for any other, `outer` only says roughly where it falls.
typedef struct Digits {
    int count;
    struct Digit {
        int64_t outer, ways;
    } at[SG_MAX_AXES]; // outermost first
} Digits;

// Whether the next axis's cut would straddle none of the digits.
bool digits_admit(const Digits *digits, int64_t pieces, int64_t ways);

// Adds the next axis's cut. Returns its `outer`.
int64_t digits_add(Digits *digits, int64_t pieces, int64_t ways);

// The `pieces` that put the next axis's cut at `outer`, or just inside a digit that is there.
int64_t digits_pieces_for(const Digits *digits, int64_t outer);
