#include "shardgen/query.h"

#include "placement.h"
#include "shard_type.h"

#include <string.h>

bool sg_view_init(sg_view *view, const sg_plan *plan, int rank) {
    int size = sg_mesh_size(&plan->mesh), position = plan->mesh.ranks ? 0 : rank;
    while (plan->mesh.ranks && position < size && plan->mesh.ranks[position] != rank)
        position++;
    if (position < 0 || position >= size)
        return false;
    *view = (sg_view){.plan = plan, .rank = rank};
    sg_mesh_coords(&plan->mesh, position, view->coords);
    return true;
}

int sg_find_tensor(const sg_plan *plan, const char *name) {
    for (int i = 0; i < plan->tensor_count; i++)
        if (strcmp(plan->tensors[i].name, name) == 0)
            return i;
    for (int i = 0; i < plan->alias_count; i++)
        if (strcmp(plan->aliases[i].name, name) == 0)
            return plan->aliases[i].tensor;
    return -1;
}

int sg_find_axis(const sg_plan *plan, const char *name) {
    for (int axis = 0; axis < plan->mesh.axis_count; axis++)
        if (strcmp(plan->mesh.names[axis], name) == 0)
            return axis;
    return -1;
}

int sg_find_size(const sg_plan *plan, const char *name) {
    for (int i = 0; i < plan->size_count; i++)
        if (strcmp(plan->sizes[i].name, name) == 0)
            return i;
    return -1;
}

sg_operand sg_shard(const sg_view *view, int tensor) {
    sg_operand shard = {.mesh = &view->plan->mesh, .coords = view->coords};
    if (is_tensor(view->plan, tensor)) {
        const sg_tensor *row = &view->plan->tensors[tensor];
        sg_shard_init(&shard, view, row->shape, row->layout, row->dtype);
    }
    return shard;
}

int64_t sg_local_shape(const sg_view *view, int tensor, int64_t *shape) {
    sg_operand shard = sg_shard(view, tensor);
    for (int dim = 0; dim < shard.dim_count; dim++)
        shape[dim] = shard.shape[dim];
    return shard.numel;
}

size_t sg_local_bytes(const sg_view *view, int tensor) {
    sg_operand shard = sg_shard(view, tensor);
    return shard_bytes(&shard);
}

// Ranks with different parts of mixed copies have different shards, unless every part is shared.
static int identical_neighbours(const sg_placement *placement, int axis_size) {
    int sharers = sg_sharers(placement, axis_size);
    if (sharers)
        return sharers;
    for (int64_t i = 0; i < placement->pieces; i++)
        for (int rest = (int)placement->parts[i].copies; rest;) {
            int remainder = sharers % rest;
            sharers = rest;
            rest = remainder;
        }
    return sharers;
}

bool sg_owns_shard(const sg_view *view, int tensor) {
    const sg_mesh *mesh = &view->plan->mesh;
    if (!is_tensor(view->plan, tensor))
        return false;
    const sg_placement *layout = view->plan->tensors[tensor].layout;
    for (int axis = 0; axis < mesh->axis_count; axis++)
        if (layout[axis].holders
                ? view->coords[axis] != layout[axis].holders[0]
                : !layout[axis].reduction &&
                      view->coords[axis] % identical_neighbours(&layout[axis], mesh->sizes[axis]) !=
                          0)
            return false;
    return true;
}

int sg_group_ranks(const sg_view *view, unsigned axes, int *ranks, int capacity) {
    const sg_mesh *mesh = &view->plan->mesh;
    sg_group group = {0};
    for (int axis = 0; axis < mesh->axis_count; axis++) {
        group.ways[axis] = axes >> axis & 1 ? mesh->sizes[axis] : 1;
        group.stride[axis] = 1;
    }
    int count = sg_group_size(&group), member[SG_MAX_AXES];
    for (int i = 0; i < count && i < capacity; i++) {
        sg_group_member(&group, view->coords, i, member);
        int position = sg_mesh_position(mesh, member);
        ranks[i] = mesh->ranks ? mesh->ranks[position] : position;
    }
    return count;
}
