#include "diff/holding.h"

#include "base/numbers.h"
#include "layout/overlap.h"
#include "layout/shards.h"

#include <string.h>

// The runs that one comparison may visit. Past this, the rest of the indices count as not shared,
// which can overstate a change but never hides one.
enum { MOST_RUNS = 1 << 22 };

typedef struct Pair {
    const Layout *old, *new;
} Pair;

// Visits the ranks of the new mesh.
typedef struct HolderWalk {
    Pair pair;
    int old_coords[SG_MAX_AXES], new_coords[SG_MAX_AXES];
    int64_t work;

    // The latest pair of shards in each dimension, which neighbouring ranks often have too.
    struct Met {
        int old_shard, new_shard;
        int64_t had, wanted, both;
    } met[SG_MAX_DIMS];
} HolderWalk;

static void match_ranks(Holdings *holdings) {
    Map positions = {0};
    int old_size = sg_mesh_size(holdings->old_mesh), new_size = sg_mesh_size(holdings->new_mesh);
    const int *old_ranks = holdings->old_mesh->ranks;
    for (int position = 0; old_ranks && position < old_size; position++)
        *map_slot(holdings->arena, &positions, &old_ranks[position], sizeof(int)) =
            (void *)&old_ranks[position];
    holdings->same_ranks = old_size == new_size;
    for (int position = 0; position < new_size; position++) {
        int rank = rank_at(holdings->new_mesh, position);
        const int *listed = map_find(&positions, &rank, sizeof rank);
        int old = listed ? (int)(listed - old_ranks) : !old_ranks && rank < old_size ? rank : -1;
        holdings->old_positions[position] = old;
        holdings->same_ranks &= old >= 0;
        holdings->same_grid &= old == position;
    }
}

Holdings holdings_new(Arena *arena, const sg_mesh *old_mesh, const sg_mesh *new_mesh) {
    Holdings holdings = {arena, old_mesh, new_mesh,
                         .old_positions = NEW_ARRAY(arena, int, sg_mesh_size(new_mesh)),
                         .same_grid = old_mesh->axis_count == new_mesh->axis_count};
    for (int axis = 0; axis < new_mesh->axis_count; axis++)
        holdings.same_grid &= old_mesh->sizes[axis] == new_mesh->sizes[axis];
    match_ranks(&holdings);
    return holdings;
}

bool same_dims(const Shape *a, const Shape *b) {
    return a->dim_count == b->dim_count &&
           memcmp(a->dims, b->dims, (size_t)a->dim_count * sizeof *a->dims) == 0;
}

static HolderWalk walk_new(Pair pair) {
    HolderWalk walk = {.pair = pair, .work = MOST_RUNS};
    for (int dim = 0; dim < SG_MAX_DIMS; dim++)
        walk.met[dim].new_shard = -1;
    return walk;
}

// An old shard of -1 is that of a rank that did not exist.
static const struct Met *meet(HolderWalk *walk, int dim, int old_shard, int new_shard) {
    struct Met *met = &walk->met[dim];
    if (met->old_shard == old_shard && met->new_shard == new_shard)
        return met;
    sg_indices wanted = shard_indices(walk->pair.new, dim, new_shard);
    *met = (struct Met){old_shard, new_shard, .wanted = wanted.count};
    if (old_shard >= 0) {
        sg_indices had = shard_indices(walk->pair.old, dim, old_shard);
        met->had = had.count;
        met->both = indices_shared(&had, &wanted, &walk->work);
        walk->work++; // the first run is free, so that only strides can use the work up
    }
    return met;
}

static struct Met visit(HolderWalk *walk, const Holdings *holdings, int position) {
    int old_position = holdings->old_positions[position];
    bool existed = old_position >= 0;
    sg_mesh_coords(holdings->old_mesh, existed ? old_position : 0, walk->old_coords);
    sg_mesh_coords(holdings->new_mesh, position, walk->new_coords);
    bool had = existed && layout_is_held(walk->pair.old, walk->old_coords);
    bool wanted = layout_is_held(walk->pair.new, walk->new_coords);
    struct Met all = {.had = had, .wanted = wanted, .both = had && wanted};
    for (int dim = 0; dim < walk->pair.new->shape->dim_count; dim++) {
        const struct Met *met =
            meet(walk, dim, existed ? shard_at(walk->pair.old, dim, walk->old_coords) : -1,
                 shard_at(walk->pair.new, dim, walk->new_coords));
        all.had *= met->had;
        all.wanted *= met->wanted;
        all.both *= met->both;
    }
    return all;
}

// The first of the ranks whose values are to be reduced with those at `coords`.
static int first_summand(const Layout *layout, const int *coords) {
    int first[SG_MAX_AXES] = {0};
    for (int axis = 0; axis < layout->mesh->axis_count; axis++)
        first[axis] = coords[axis] - coords[axis] % pending_ways(layout, axis);
    return rank_at(layout->mesh, sg_mesh_position(layout->mesh, first));
}

static bool same_reductions(Pair pair) {
    for (sg_reduction kind = SG_SUM; kind < SG_REDUCTION_COUNT; kind++) {
        int ways[2] = {1, 1};
        for (int side = 0; side < 2; side++) {
            const Layout *layout = side ? pair.new : pair.old;
            for (int axis = 0; axis < layout->mesh->axis_count; axis++)
                ways[side] *= layout->at[axis].reduction == kind ? pending_ways(layout, axis) : 1;
        }
        if (ways[0] != ways[1])
            return false;
    }
    return true;
}

static bool compare(const Holdings *holdings, Pair pair) {
    if (!holdings->same_ranks || !same_dims(pair.old->shape, pair.new->shape))
        return false;
    if (holdings->same_grid &&
        strcmp(layout_text(holdings->arena, pair.old), layout_text(holdings->arena, pair.new)) == 0)
        return true;
    if (!same_reductions(pair))
        return false;
    HolderWalk walk = walk_new(pair);
    for (int position = 0, size = sg_mesh_size(holdings->new_mesh); position < size; position++) {
        struct Met all = visit(&walk, holdings, position);
        if (all.had != all.both || all.wanted != all.both ||
            (pair.new->partial &&first_summand(pair.old, walk.old_coords) !=
             first_summand(pair.new, walk.new_coords)))
            return false;
    }
    return true;
}

bool same_holding(Holdings *holdings, const Layout *old, const Layout *new) {
    Pair pair = {old, new};
    void **slot = map_slot(holdings->arena, &holdings->sameness, &pair, sizeof pair);
    if (!*slot)
        *slot = arena_copy(holdings->arena, &(bool){compare(holdings, pair)}, sizeof(bool));
    return *(bool *)*slot;
}

int64_t elements_lacking(Holdings *holdings, const Layout *old, const Layout *new) {
    Pair pair = {old, new};
    void **slot = map_slot(holdings->arena, &holdings->lacking, &pair, sizeof pair);
    if (*slot)
        return *(int64_t *)*slot;
    int64_t *lacking = *slot = NEW(holdings->arena, int64_t);
    HolderWalk walk = walk_new(pair);
    for (int position = 0, size = sg_mesh_size(holdings->new_mesh); position < size; position++) {
        struct Met all = visit(&walk, holdings, position);
        *lacking = saturating_add(*lacking, all.wanted - all.both);
    }
    return *lacking;
}
