#include "verify/share.h"

#include "base/numbers.h"
#include "shardgen/query.h"
#include "verify/element.h"

typedef struct ShardWalk {
    const sg_operand *shard;
    ShareFn *visit;
    void *user;
    bool has_parts;
} ShardWalk;

// The copies of the part that has the element, on an axis that cuts in parts.
static int64_t copies_of_element(const sg_operand *shard, int axis, int64_t whole_at) {
    const sg_placement *placement = &shard->layout[axis];
    for (int dim = shard->dim_count - 1; dim > placement->dim; dim--)
        whole_at /= shard->global_shape[dim];
    sg_mesh earlier_axes = *shard->mesh;
    earlier_axes.axis_count = axis;
    int64_t size = shard->global_shape[placement->dim];
    sg_indices left;
    sg_indices_init(&left, &earlier_axes, shard->layout, shard->coords, placement->dim, size);
    const sg_part *part = placement->parts;
    for (int64_t at = sg_indices_below(&left, whole_at % size); at >= part->size; part++)
        at -= part->size;
    return part->copies;
}

static ShardMap share_in(const sg_operand *shard, int64_t whole_at) {
    ShardMap share = {.count = 1, .divisor = 1};
    for (int axis = 0; axis < shard->mesh->axis_count; axis++) {
        const sg_placement *placement = &shard->layout[axis];
        int64_t ways = placement->parts    ? copies_of_element(shard, axis, whole_at)
                       : placement->pieces ? placement->copies
                                           : shard->mesh->sizes[axis];
        int64_t index = shard->coords[axis] % ways;
        if (!placement->reduction) {
            share.is_replica |= index != (placement->holders ? placement->holders[0] : 0);
            continue;
        }
        share.reduction = placement->reduction == SG_AVG ? SG_SUM : placement->reduction;
        share.index = share.index * ways + index;
        share.count *= ways;
        share.divisor *= placement->reduction == SG_AVG ? ways : 1;
    }
    return share;
}

static bool visit_run(void *user, int64_t whole_at, int64_t shard_at, int64_t count) {
    const ShardWalk *walk = user;
    ShardMap share;
    int64_t parts = part_count(walk->shard);
    for (int64_t i = 0; i < count; i++) {
        if (!i || walk->has_parts)
            share = share_in(walk->shard, whole_at + i);
        for (int64_t part = 0; part < parts; part++)
            if (!walk->visit(walk->user, (whole_at + i) * parts + part,
                             (shard_at + i) * parts + part, &share))
                return false;
    }
    return true;
}

bool shard_each_element(const sg_operand *shard, ShareFn *visit, void *user) {
    ShardWalk walk = {shard, visit, user, false};
    for (int axis = 0; axis < shard->mesh->axis_count; axis++)
        walk.has_parts |= shard->layout[axis].parts != NULL;
    return sg_each_run(shard, visit_run, &walk);
}

int shard_first_replica(const sg_operand *shard) {
    int coords[SG_MAX_AXES] = {0};
    for (int axis = 0; axis < shard->mesh->axis_count; axis++) {
        const sg_placement *placement = &shard->layout[axis];
        int64_t alike =
            placement->pieces && !placement->parts ? placement->copies : shard->mesh->sizes[axis];
        for (int64_t i = 0; placement->parts && i < placement->pieces; i++)
            alike = gcd(alike, placement->parts[i].copies);
        coords[axis] = shard->coords[axis];
        coords[axis] -= placement->reduction ? 0 : coords[axis] % (int)alike;
        coords[axis] = placement->holders ? placement->holders[0] : coords[axis];
    }
    return sg_mesh_position(shard->mesh, coords);
}
