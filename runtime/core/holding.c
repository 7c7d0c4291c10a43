#include "numbers.h"
#include "region.h"

void sg_holding_init(Holding *holding, const sg_operand *shard, const int coords[SG_MAX_AXES]) {
    holding->is_held = sg_is_held(shard->mesh, shard->layout, coords);
    holding->dim_count = shard->dim_count;
    holding->layout = shard->layout;
    holding->filtered_axes = 0;
    holding->like = NULL;
    for (int dim = 0; dim < shard->dim_count; dim++)
        sg_indices_init(&holding->dims[dim], shard->mesh, shard->layout, coords, dim,
                        shard->global_shape[dim]);
}

// Ends the run with the part of cut number `level` that it starts in, and returns that part.
static const sg_part *clip_to_part(const sg_indices *held, int level, sg_range *run) {
    sg_indices earlier = *held;
    earlier.cut_count = level;
    earlier.count = held->cuts[level].size;
    int64_t index = sg_indices_below(&earlier, run->start);
    const sg_part *part = held->cuts[level].placement->parts;
    for (; index >= part->size; part++)
        index -= part->size;
    run->end = least(run->end, run->start + part->size - index);
    return part;
}

static bool passes_filter(const Holding *holding, const sg_indices *held, sg_range *run) {
    for (int level = 0; level < held->cut_count; level++) {
        ptrdiff_t axis = held->cuts[level].placement - holding->layout;
        if (!(holding->filtered_axes >> axis & 1))
            continue;
        int64_t copies = clip_to_part(held, level, run)->copies;
        if (held->cuts[level].coord % copies != holding->like[axis] % copies)
            return false;
    }
    return true;
}

sg_range sg_holding_run(const Holding *holding, int dim, int64_t *local) {
    const sg_indices *held = &holding->dims[dim];
    while (*local < held->count) {
        sg_range run = sg_indices_run(held, *local);
        if (!holding->filtered_axes || passes_filter(holding, held, &run))
            return run;
        *local += run.end - run.start;
    }
    return (sg_range){0, 0};
}
