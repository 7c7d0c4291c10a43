#include "placement.h"

#include "halo.h"
#include "numbers.h"

int sg_sharers(const sg_placement *placement, int axis_size) {
    if (!placement->pieces)
        return axis_size;
    if (!placement->parts)
        return (int)placement->copies;
    for (int64_t i = 1; i < placement->pieces; i++)
        if (placement->parts[i].copies != placement->parts[0].copies)
            return 0;
    return (int)placement->parts[0].copies;
}

int sg_holder_index(const sg_placement *placement, int coord) {
    for (int i = 0; placement->holders && placement->holders[i] >= 0; i++)
        if (placement->holders[i] == coord)
            return i;
    return placement->holders ? -1 : coord;
}

bool sg_is_held(const sg_mesh *mesh, const sg_placement *layout, const int coords[SG_MAX_AXES]) {
    for (int axis = 0; axis < mesh->axis_count; axis++)
        if (layout[axis].holders && sg_holder_index(&layout[axis], coords[axis]) < 0)
            return false;
    return true;
}

int64_t sg_bound_dim(const sg_shape *shape, int dim, const int64_t *sizes) {
    if (!shape->varies[dim] || !sizes)
        return shape->dims[dim];
    // Sizes are bound one by one, so for a while they may break a derived size's bounds.
    int64_t size = sg_formula_value(shape->varies[dim], sizes);
    return size < 0 ? 0 : least(size, shape->dims[dim]);
}

unsigned sg_expert_axes(const sg_mesh *mesh, const sg_placement *layout) {
    unsigned axes = 0;
    for (int axis = 0; axis < mesh->axis_count; axis++)
        axes |= layout[axis].routing > SG_BY_TOKEN ? 1U << axis : 0;
    return axes;
}

static int64_t even_capacity(const sg_mesh *mesh, const sg_placement *layout, int dim, int64_t size,
                             bool varies) {
    if (!varies)
        return sg_largest_count(mesh, layout, dim, size);
    const sg_halo *halo = sg_halo_of(mesh, layout, dim);
    int64_t whole = size, runs = 1;
    size = halo ? sg_halo_places(halo, size) : size;
    // Take every piece to be as long as the first: that bound grows with the size.
    for (int axis = 0; axis < mesh->axis_count; axis++) {
        const sg_placement *cut = &layout[axis];
        if (!cut->pieces || cut->dim != dim || cut->parts || cut->ends)
            continue;
        int64_t piece = ceil_div(size, cut->pieces), ways = mesh->sizes[axis] / cut->copies;
        int64_t chunk = ceil_div(ceil_div(piece, cut->block), ways << cut->zigzag) * cut->block;
        size = least(size, least(piece, chunk << cut->zigzag) * cut->pieces);
        runs *= halo ? cut->pieces << cut->zigzag : 1;
    }
    if (!halo)
        return size;
    int64_t margins = runs * greatest(halo->last - halo->first - halo->stride, 0);
    return least(whole, (size * halo->stride + margins) / halo->divisor + 2 * runs);
}

sg_reduction sg_reduction_between(const sg_mesh *mesh, const sg_placement *from,
                                  const sg_placement *to) {
    for (int axis = 0; axis < mesh->axis_count; axis++)
        if (from[axis].reduction && !to[axis].reduction)
            return from[axis].reduction;
    return SG_COMPLETE;
}

int sg_ranks_between(sg_group group, const sg_placement *from, const sg_placement *to) {
    for (int axis = 0; axis < SG_MAX_AXES; axis++) {
        if (group.ways[axis] <= 1 || !from[axis].holders || !to[axis].holders)
            continue;
        group.ways[axis] = 0;
        for (const int *a = from[axis].holders, *b = to[axis].holders; *a >= 0 || *b >= 0;) {
            int next = *b < 0 || (*a >= 0 && *a < *b) ? *a : *b;
            a += *a == next;
            b += *b == next;
            group.ways[axis]++;
        }
    }
    return sg_group_size(&group);
}

int64_t sg_dim_capacity(const sg_mesh *mesh, const sg_placement *layout, int dim, int64_t size,
                        bool varies) {
    int64_t even = even_capacity(mesh, layout, dim, size, varies), ways = 1, percent = 0;
    for (int axis = 0; !dim && axis < mesh->axis_count; axis++)
        if (sg_is_ragged(&layout[axis])) {
            ways *= mesh->sizes[axis];
            percent = layout[axis].capacity;
        }
    int64_t worst = even > size / ways ? size : even * ways;
    if (!percent || percent >= 100 * ways || even > INT64_MAX / percent)
        return worst;
    return least(worst, ceil_div(even * percent, 100));
}

int sg_group_index(const sg_group *group, const int coords[SG_MAX_AXES]) {
    int index = 0;
    for (int axis = 0; axis < SG_MAX_AXES; axis++) {
        int ways = group->ways[axis];
        if (ways > 1)
            index = index * ways + coords[axis] / group->stride[axis] % ways;
    }
    return index;
}

void sg_group_member(const sg_group *group, const int coords[SG_MAX_AXES], int index,
                     int member[SG_MAX_AXES]) {
    for (int axis = SG_MAX_AXES - 1; axis >= 0; axis--) {
        int ways = group->ways[axis], stride = group->stride[axis];
        member[axis] = coords[axis];
        if (ways > 1) {
            member[axis] += (index % ways - coords[axis] / stride % ways) * stride;
            index /= ways;
        }
    }
}

const char *sg_move_kind_name(sg_move_kind kind) {
    static const char *const names[] = {"slice",      "fill",       "all_gather", "reduce_scatter",
                                        "all_reduce", "all_to_all", "exchange"};
    return names[kind];
}
