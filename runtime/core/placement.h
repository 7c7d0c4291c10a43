// Facts about placements and groups that queries and moves share.
#pragma once

#include "shardgen/plan.h"

// The neighbours along an axis that hold the same indices; 0 when that differs between parts.
int sg_sharers(const sg_placement *placement, int axis_size);

// Of a split.
static inline bool sg_keeps_one_range(const sg_placement *cut) {
    return cut->pieces == 1 && !cut->zigzag;
}

// Whether the data decide how many rows it leaves a rank.
static inline bool sg_is_ragged(const sg_placement *cut) {
    return cut->routing == SG_BY_EXPERT || cut->routing == SG_BY_GROUP;
}

static inline bool sg_splits_ends(const sg_placement *cut) {
    return cut->routing >= SG_BY_EXPERT_ENDS;
}

// The axes along which a layout follows the experts, one bit each.
unsigned sg_expert_axes(const sg_mesh *mesh, const sg_placement *layout);

// Where a coordinate is among those of an `On`, or -1. Any other placement has them all, in order.
int sg_holder_index(const sg_placement *placement, int coord);

// The size of a dimension under `sizes`, which is as in sg_view.
int64_t sg_bound_dim(const sg_shape *shape, int dim, const int64_t *sizes);

// The next coordinate at which a cut's shards may have another length.
int sg_next_size_class(const struct sg_cut *cut);

// What a move between these layouts reduces by.
sg_reduction sg_reduction_between(const sg_mesh *mesh, const sg_placement *from,
                                  const sg_placement *to);

// The ranks of a group that hold the tensor before or after a move between these layouts.
int sg_ranks_between(sg_group group, const sg_placement *from, const sg_placement *to);

// A rank's index in its group, which is row-major over the axes.
int sg_group_index(const sg_group *group, const int coords[SG_MAX_AXES]);

// The coordinates of member `index` of the group that `coords` is in.
void sg_group_member(const sg_group *group, const int coords[SG_MAX_AXES], int index,
                     int member[SG_MAX_AXES]);
