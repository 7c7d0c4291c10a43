// What follows for a move from the tables alone. The planner counts scratch memory with this.
#pragma once

#include "shardgen/transport.h"

typedef struct MoveSpec {
    sg_move_kind kind;
    const sg_mesh *mesh;
    const sg_shape *shape;
    const sg_placement *from, *to;
    sg_dtype dtype;
    size_t element_size;
    sg_group group;
    int group_size;
    sg_group spread;        // replicas that each send a slice of what a peer lacks
    unsigned filtered_axes; // of the source, as in Holding
    bool adds;              // what arrives is added to the target
    bool is_routed;         // it is one of those in routing.c
} MoveSpec;

MoveSpec sg_move_spec(const sg_mesh *mesh, const sg_collective *row, const sg_shape *shape,
                      sg_dtype dtype, const sg_placement *from, const sg_placement *to);

static inline bool move_reduces(const MoveSpec *spec) {
    return spec->kind == SG_REDUCE_SCATTER || spec->kind == SG_ALL_REDUCE;
}

// False where a move from one `On` to another passes by a coordinate, which is then not in its
// group.
bool sg_takes_part(const MoveSpec *spec, int axis, int coord);

// How many neighbours along the axis need the same elements; 0 when their needs only overlap.
int sg_equal_needs(const MoveSpec *spec, int axis);

typedef struct RoundPlan {
    int64_t slices; // each share is cut into so many, of which a round carries one
    size_t scratch; // the most that any rank needs
    bool is_tree;
} RoundPlan;

// For a tensor of sizes `dims`. Only host memory has the tree.
RoundPlan sg_plan_rounds(const MoveSpec *spec, const int64_t *dims, size_t limit, bool has_tree);

// The most of that scratch memory at any sizes that can be bound, with the tree or without.
size_t sg_most_scratch(const MoveSpec *spec, size_t limit);

enum { TREE_RADIX = 4 };

// Of an element on its way up the tree.
size_t sg_tree_element_size(const MoveSpec *spec);

// The elements in each slice of a share of `count`.
int64_t sg_slice_length(int64_t count, int64_t slices);

// Room for the scratch memory of a move, on any rank and transport and at any run-time size.
size_t sg_move_scratch(const sg_mesh *mesh, const sg_collective *row, const sg_tensor *tensor,
                       const sg_placement *from, const sg_placement *to);

// Given each step's scratch memory, gives a bucket's to its last step, and none to the others.
void sg_join_scratch(const sg_plan *plan, size_t *scratch);
