// A convolution of width 3 and padding 1 has the halo first = -1, last = 1. For 8 indices on 2
// ranks:
//
//     rank 0   places 0-3   holds 0-4
//     rank 1   places 4-7   holds 3-7
//
// A roll by 1 has first = last = -1 and wraps, so rank 0 holds 0-2 and 7, and rank 1 holds 3-6. An
// exchange from the plain split then sends each rank just the edge that it lacks.
#include "halo.h"

#include "numbers.h"
#include "placement.h"

const sg_halo *sg_halo_of(const sg_mesh *mesh, const sg_placement *layout, int dim) {
    for (int axis = 0; axis < mesh->axis_count; axis++)
        if (layout[axis].halo && layout[axis].dim == dim)
            return layout[axis].halo;
    return NULL;
}

bool sg_halos_add(const sg_mesh *mesh, const sg_placement *layout) {
    for (int axis = 0; axis < mesh->axis_count; axis++)
        if (layout[axis].halo && layout[axis].halo->adds)
            return true;
    return false;
}

int64_t sg_halo_places(const sg_halo *halo, int64_t size) {
    return greatest(0, (size * halo->divisor + halo->extra) / halo->stride);
}

int64_t sg_halo_plain_end(const sg_halo *halo, int64_t end, int64_t size) {
    int64_t places = sg_halo_places(halo, size);
    if (places == size)
        return end;
    return end < places ? least(end * halo->stride / halo->divisor, size) : size;
}

static int64_t rounded_down(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

// Adds what lies within the dimension. The ranges stay in order, and apart.
static void add_range(sg_indices *held, int64_t start, int64_t end, int64_t size) {
    sg_range range = {greatest(start, 0), least(end, size)};
    if (range.start >= range.end)
        return;
    int kept = 0;
    for (int i = 0; i < held->range_count; i++) {
        sg_range other = held->ranges[i];
        if (other.end < range.start || other.start > range.end)
            held->ranges[kept++] = other;
        else
            range = (sg_range){least(range.start, other.start), greatest(range.end, other.end)};
    }
    held->range_count = kept + 1;
    for (; kept && held->ranges[kept - 1].start > range.start; kept--)
        held->ranges[kept] = held->ranges[kept - 1];
    held->ranges[kept] = range;
}

void sg_halo_cover(sg_indices *held, const sg_halo *halo, int64_t size) {
    const sg_indices places = *held;
    held->cut_count = 0;
    for (int64_t local = 0; size && local < places.count;) {
        sg_range run = sg_indices_run(&places, local);
        local += length_of(run);
        int64_t start = rounded_down(run.start * halo->stride + halo->first, halo->divisor);
        int64_t end = rounded_down((run.end - 1) * halo->stride + halo->last, halo->divisor) + 1;
        switch (halo->edges) {
        case SG_EDGES_WRAP: {
            int64_t laps = rounded_down(start, size) * size;
            add_range(held, start - laps, end - laps, size);
            add_range(held, 0, end - laps - size, size);
            break;
        }
        case SG_EDGES_REFLECT:
            add_range(held, start, end, size);
            add_range(held, 1 - least(end, 0), 1 - start, size);
            add_range(held, 2 * size - 1 - end, 2 * size - 1 - greatest(start, size), size);
            break;
        case SG_EDGES_CLAMP:
            add_range(held, least(start, size - 1), greatest(end, 1), size);
            break;
        case SG_EDGES_FLIP:
            add_range(held, size - end, size - start, size);
            break;
        default:
            add_range(held, start, end, size);
        }
    }
    held->count = 0;
    for (int i = 0; i < held->range_count; i++)
        held->count += length_of(held->ranges[i]);
}

HaloExtent sg_halo_extent(const sg_mesh *mesh, const sg_placement *layout, int dim, int64_t size) {
    sg_placement own[SG_MAX_AXES] = {0}, plain[SG_MAX_AXES] = {0};
    sg_group shards = {0};
    int sized = -1; // the axis whose `sizes` are not those of the indices; it is the only one
    for (int axis = 0; axis < mesh->axis_count; axis++)
        if (layout[axis].pieces && layout[axis].dim == dim) {
            own[axis] = plain[axis] = layout[axis];
            plain[axis].halo = NULL;
            shards.ways[axis] = mesh->sizes[axis];
            shards.stride[axis] = 1;
            if (layout[axis].ends && sg_halo_places(layout[axis].halo, size) != size)
                sized = axis;
        }
    HaloExtent most = {0};
    int64_t ends[2];
    for (int shard = sg_group_size(&shards); shard--;) {
        int coords[SG_MAX_AXES];
        sg_indices held, home;
        sg_group_member(&shards, (const int[SG_MAX_AXES]){0}, shard, coords);
        sg_indices_init(&held, mesh, own, coords, dim, size);
        if (sized >= 0) { // `home` needs only this shard's two ends
            const sg_placement *cut = &layout[sized];
            int coord = coords[sized];
            ends[0] = coord ? sg_halo_plain_end(cut->halo, cut->ends[coord - 1], size) : 0;
            ends[1] = sg_halo_plain_end(cut->halo, cut->ends[coord], size);
            plain[sized].ends = ends;
            coords[sized] = 1;
        }
        sg_indices_init(&home, mesh, plain, coords, dim, size);
        int64_t foreign = held.count;
        for (const sg_range *range = held.ranges; range < held.ranges + held.range_count; range++)
            foreign -= sg_indices_below(&home, range->end) - sg_indices_below(&home, range->start);
        most = (HaloExtent){greatest(most.held, held.count), greatest(most.foreign, foreign)};
    }
    return most;
}
