// Random moves that keep to the contract of their kind, made without the planner.
#include "model.h"
#include "sample.h"

#include <stdlib.h>
#include <string.h>

static bool one_in(Random *random, int n) {
    return random_between(random, 1, n) == 1;
}

static int random_divisor(Random *random, int number, int least) {
    for (;;) {
        int divisor = random_between(random, least, number);
        if (number % divisor == 0)
            return divisor;
    }
}

static void random_mesh(Sample *sample, Random *random, int rank_count) {
    static const char *const names[] = {"a", "b", "c", "d"};
    sg_mesh *mesh = &sample->plan.mesh;
    for (int left = rank_count; left > 1 || !mesh->axis_count; mesh->axis_count++) {
        int size = left == 1 || mesh->axis_count == 3 ? left : random_divisor(random, left, 2);
        mesh->sizes[mesh->axis_count] = size;
        mesh->names[mesh->axis_count] = names[mesh->axis_count];
        left /= size;
    }
    for (int i = 0; i < rank_count; i++) {
        int other = random_between(random, 0, i);
        sample->ranks[i] = sample->ranks[other];
        sample->ranks[other] = 3 + 2 * i;
    }
    mesh->ranks = one_in(random, 8) ? sample->ranks : NULL;
}

static void random_tensor(Sample *sample, Random *random) {
    int rank_count = sg_mesh_size(&sample->plan.mesh);
    sample->dtype = (sg_dtype)random_between(random, 0, SG_DTYPE_COUNT - 1);
    sg_shape *shape = &sample->shape;
    shape->dim_count =
        one_in(random, 12) ? random_between(random, 0, 6) : random_between(random, 1, 3);
    bool is_even = shape->dim_count < 3 && one_in(random, 3);
    for (int dim = 0; dim < shape->dim_count; dim++)
        shape->dims[dim] = is_even                ? rank_count * random_between(random, 1, 4)
                           : shape->dim_count > 3 ? random_between(random, 2, 4)
                                                  : random_between(random, !one_in(random, 9), 13);
    if (shape->dim_count && shape->dim_count < 3 && one_in(random, 5))
        shape->dims[shape->dim_count - 1] *= 16;
    if (shape->dim_count && shape->dims[0] && one_in(random, 4)) {
        int max = random_divisor(random, (int)shape->dims[0], 1);
        int step = one_in(random, 2) ? 1 : random_divisor(random, max, 1);
        sample->size = (sg_size){"B", max, step, .min = step};
        sample->term = (sg_term){shape->dims[0] / max, 1, {0}};
        sample->formula =
            (sg_formula){"B", &sample->term, 1, 1, sample->term.factor * sample->size.multiple_of};
        shape->varies[0] = &sample->formula;
    }
}

void sample_begin(Sample *sample, Random *random, int rank_count) {
    memset(sample, 0, sizeof *sample);
    random_mesh(sample, random, rank_count);
    random_tensor(sample, random);
}

sg_reduction sample_reduction(const Sample *sample, Random *random) {
    if (one_in(random, 2))
        return SG_COMPLETE;
    if (sample->dtype == SG_BOOL)
        return (sg_reduction)random_between(random, SG_MAX, SG_ANY);
    if (sg_dtype_is_complex(sample->dtype))
        return one_in(random, 2) ? SG_SUM : SG_AVG;
    bool has_room = sg_dtype_size(sample->dtype) > 1;
    return one_in(random, 2)               ? SG_SUM
           : has_room && one_in(random, 2) ? SG_AVG
                                           : (sg_reduction)random_between(random, SG_MAX, SG_PROD);
}

// What the axes before `axis` leave of a dimension, if that is the same on every rank; else 0.
static int common_size(const Sample *sample, const sg_placement *layout, int axis, int dim) {
    sg_mesh earlier = sample->plan.mesh;
    earlier.axis_count = axis;
    int64_t size = sample->shape.varies[dim] ? 0 : -1;
    for (int position = 0; position < sg_mesh_size(&earlier); position++) {
        int coords[SG_MAX_AXES];
        sg_mesh_coords(&earlier, position, coords);
        Held held = model_indices(&earlier, layout, coords, dim, sample->shape.dims[dim]);
        size = size < 0 || size == held.count ? held.count : 0;
        free(held.at);
    }
    return (int)size;
}

typedef enum Copies { NO_COPIES, EQUAL_COPIES, ANY_COPIES } Copies;

static void make_irregular(Sample *sample, Random *random, sg_placement *cut, int ranks, int left) {
    int64_t *ends = &sample->ends[sample->end_count], piece = left / cut->pieces;
    cut->zigzag = !left || left % cut->pieces || one_in(random, 2) ||
                  sample->end_count + ranks >= (int)(sizeof sample->ends / sizeof *ends);
    if (cut->zigzag)
        return;
    for (int i = 0, end = 0; i < ranks; i++) {
        end += random_between(random, 0, (int)(2 * (piece - end) / (ranks - i + 1)));
        ends[i] = i + 1 < ranks ? end : piece;
    }
    ends[ranks] = -1;
    sample->end_count += ranks + 1;
    cut->ends = ends;
    cut->block = 1;
}

static void random_cut(Sample *sample, Random *random, sg_placement *layout, int axis, int dim,
                       Copies copies) {
    int ranks = sample->plan.mesh.sizes[axis], left = common_size(sample, layout, axis, dim);
    sg_placement *cut = &layout[axis];
    *cut = SPLIT(dim);
    cut->pieces = one_in(random, 3) ? random_between(random, 2, 5) : 1;
    if (left >= 32 && one_in(random, 2))
        cut->pieces = random_divisor(random, left, 8);
    cut->block = one_in(random, 5) ? random_between(random, 2, 3) : 1;
    cut->copies = copies && one_in(random, 3) ? random_divisor(random, ranks, 1) : 1;
    if (cut->copies == 1 && one_in(random, 5)) {
        make_irregular(sample, random, cut, ranks, left);
        return;
    }
    if (left < 3 || !one_in(random, 4))
        return;
    cut->parts = &sample->parts[sample->part_count];
    cut->pieces = random_between(random, 2, 3);
    for (int after = (int)cut->pieces - 1; after >= 0; after--) {
        int size = after ? random_between(random, 1, left - after) : left;
        sample->parts[sample->part_count++] =
            (sg_part){size, copies == ANY_COPIES ? random_divisor(random, ranks, 1) : cut->copies};
        left -= size;
    }
}

static sg_reduction mixed(Random *random, sg_reduction reduction) {
    return reduction == SG_AVG && one_in(random, 3) ? SG_SUM : reduction;
}

void sample_layout(Sample *sample, Random *random, sg_reduction reduction, sg_placement *layout) {
    memset(layout, 0, SG_MAX_AXES * sizeof *layout);
    for (int axis = 0; axis < sample->plan.mesh.axis_count; axis++) {
        bool is_partial = reduction && one_in(random, 2);
        bool may_split = !is_partial || (reduction == SG_SUM && one_in(random, 2));
        if (sample->shape.dim_count && may_split && !one_in(random, 3))
            random_cut(sample, random, layout, axis,
                       random_between(random, 0, sample->shape.dim_count - 1),
                       is_partial ? EQUAL_COPIES : ANY_COPIES);
        if (is_partial && layout[axis].copies != 1)
            layout[axis].reduction = mixed(random, reduction);
    }
}

// At up to three of the coordinates at which `within` has the tensor.
static sg_placement random_on(Sample *sample, Random *random, int axis,
                              const sg_placement *within) {
    int *holders = &sample->holders[sample->holder_count], count = 0, choices = 0;
    while (within->holders ? within->holders[choices] >= 0
                           : choices < sample->plan.mesh.sizes[axis])
        choices++;
    int wanted = one_in(random, 2) ? 1 : random_between(random, 1, choices < 3 ? choices : 3);
    for (int i = 0; count < wanted; i++)
        if (random_between(random, 1, choices - i) <= wanted - count)
            holders[count++] = within->holders ? within->holders[i] : i;
    holders[count] = -1;
    sample->holder_count += count + 1;
    return (sg_placement){.holders = holders};
}

static bool is_whole(const sg_placement *placement) {
    return !placement->pieces && !placement->reduction;
}

void sample_place(Sample *sample, Random *random, sg_placement *layout) {
    for (int axis = 0; axis < sample->plan.mesh.axis_count; axis++)
        if (is_whole(&layout[axis]) && one_in(random, 2))
            layout[axis] = random_on(sample, random, axis, &layout[axis]);
}

static bool is_cut_later(const Sample *sample, const sg_placement *layout, int axis, int dim) {
    while (++axis < sample->plan.mesh.axis_count)
        if (layout[axis].pieces && layout[axis].dim == dim)
            return true;
    return false;
}

// Cuts some unsplit axes of `coarse` within its shards, and returns the group that they span. Those
// axes are the partial ones or the replicated ones. `only_dim` may be -1.
static sg_group refine(Sample *sample, Random *random, const sg_placement *coarse,
                       sg_placement *fine, bool partial_axes, Copies copies, int only_dim) {
    sg_group group = {0};
    memcpy(fine, coarse, SG_MAX_AXES * sizeof *fine);
    for (int axis = 0; sample->shape.dim_count && axis < sample->plan.mesh.axis_count; axis++) {
        int dim = only_dim < 0 ? random_between(random, 0, sample->shape.dim_count - 1) : only_dim;
        sg_reduction reduction = coarse[axis].reduction;
        if (coarse[axis].pieces || coarse[axis].holders ||
            (reduction != SG_COMPLETE) != partial_axes || is_cut_later(sample, coarse, axis, dim))
            continue;
        random_cut(sample, random, fine, axis, dim, copies);
        fine[axis].reduction = fine[axis].copies > 1 ? reduction : SG_COMPLETE;
        group.stride[axis] = (int)fine[axis].copies;
        group.ways[axis] = sample->plan.mesh.sizes[axis] / group.stride[axis];
    }
    return group;
}

static void random_exchange(Sample *sample, Random *random, bool has_on) {
    const sg_placement *from = sample->layouts[0];
    sg_placement to[SG_MAX_AXES] = {0};
    for (int axis = 0; axis < sample->plan.mesh.axis_count; axis++) {
        bool splits = from[axis].reduction ? from[axis].pieces : !one_in(random, has_on ? 2 : 4);
        if (sample->shape.dim_count && splits)
            random_cut(sample, random, to, axis,
                       random_between(random, 0, sample->shape.dim_count - 1), ANY_COPIES);
        if (from[axis].reduction)
            to[axis] = (sg_placement){.pieces = to[axis].pieces,
                                      .block = to[axis].block,
                                      .copies = from[axis].copies,
                                      .dim = to[axis].dim,
                                      .reduction = from[axis].reduction};
    }
    if (has_on)
        sample_place(sample, random, to);
    sample_add(sample, SG_EXCHANGE, (sg_group){0}, to);
}

// Partial axes start replicated, split, on some ranks, or partial in another way.
static void random_fill(Sample *sample, Random *random, const sg_placement *to, bool has_on) {
    sg_placement *from = sample->layouts[0];
    if (one_in(random, 2))
        refine(sample, random, to, from, true, ANY_COPIES, -1);
    bool is_float = sg_dtype_is_float(sample->dtype) && sg_dtype_size(sample->dtype) > 1;
    for (int axis = 0; axis < sample->plan.mesh.axis_count; axis++) {
        sg_reduction *reduction = &from[axis].reduction;
        if (from[axis].parts || !one_in(random, 3))
            *reduction = SG_COMPLETE;
        else if (is_float && !from[axis].pieces && *reduction && *reduction <= SG_AVG)
            *reduction = *reduction == SG_SUM ? SG_AVG : SG_SUM;
        if (has_on && to[axis].reduction && is_whole(&from[axis]))
            from[axis] = random_on(sample, random, axis, &from[axis]);
    }
    sample_add(sample, SG_FILL, (sg_group){0}, to);
}

static void random_all_to_all(Sample *sample, Random *random, const sg_placement *coarse) {
    sg_placement to[SG_MAX_AXES];
    sg_group group = refine(sample, random, coarse, sample->layouts[0], false, NO_COPIES, 0);
    sg_group other = refine(sample, random, coarse, to, false, NO_COPIES, 1);
    bool is_closed = memcmp(&group, &other, sizeof group) == 0;
    sample_add(sample, is_closed ? SG_ALL_TO_ALL : SG_EXCHANGE, group, to);
}

// A reduction whose result only some ranks keep, and may scatter along other axes.
static void random_reduce_to(Sample *sample, Random *random) {
    const sg_placement *from = sample->layouts[0];
    sg_placement placed[SG_MAX_AXES], to[SG_MAX_AXES];
    memcpy(placed, from, sizeof placed);
    for (int axis = 0; axis < sample->plan.mesh.axis_count; axis++)
        if (from[axis].reduction && !from[axis].pieces && !one_in(random, 3))
            placed[axis] = random_on(sample, random, axis, &from[axis]);
    sg_group group = refine(sample, random, placed, to, true, EQUAL_COPIES, -1);
    for (int axis = 0; axis < sample->plan.mesh.axis_count; axis++) {
        if (!from[axis].reduction || !to[axis].holders)
            continue;
        group.ways[axis] = sample->plan.mesh.sizes[axis];
        group.stride[axis] = 1;
    }
    sample_add(sample, SG_REDUCE_SCATTER, group, to);
}

static void random_move(Sample *sample, uint64_t seed, Random random) {
    sg_move_kind kind = one_in(&random, 4) ? SG_EXCHANGE : (sg_move_kind)(seed % (SG_EXCHANGE + 1));
    bool reduces = kind == SG_FILL || kind == SG_REDUCE_SCATTER || kind == SG_ALL_REDUCE;
    sg_reduction reduction = sample_reduction(sample, &random);
    while (reduces && !reduction)
        reduction = sample_reduction(sample, &random);
    sg_placement coarse[SG_MAX_AXES], fine[SG_MAX_AXES];
    sample_layout(sample, &random, reduction, coarse);
    // Axes are freed from the last, since a later axis's parts depend on the earlier cuts.
    int axis = sample->plan.mesh.axis_count;
    while (kind != SG_EXCHANGE && axis > 0 && !one_in(&random, 3))
        coarse[--axis] = PARTIAL(reduces ? mixed(&random, reduction) : SG_COMPLETE);
    bool has_on = one_in(&random, 3);
    if (has_on && reduces && one_in(&random, 2))
        coarse[sample->plan.mesh.axis_count - 1] = PARTIAL(SG_COMPLETE);
    if (has_on)
        sample_place(sample, &random, coarse);
    memcpy(sample->layouts[0], coarse, sizeof coarse);

    if (kind == SG_FILL) {
        random_fill(sample, &random, coarse, has_on);
    } else if (has_on && reduces && one_in(&random, 3)) {
        random_reduce_to(sample, &random);
    } else if (has_on && kind == SG_SLICE && one_in(&random, 2)) {
        sample_place(sample, &random, coarse);
        sample_add(sample, kind, (sg_group){0}, coarse);
    } else if (kind == SG_SLICE || kind == SG_REDUCE_SCATTER) {
        sample_add(sample, kind, refine(sample, &random, coarse, fine, reduces, EQUAL_COPIES, -1),
                   fine);
    } else if (kind == SG_ALL_GATHER) {
        sample_add(sample, kind,
                   refine(sample, &random, coarse, sample->layouts[0], false, EQUAL_COPIES, -1),
                   coarse);
    } else if (kind == SG_ALL_TO_ALL && sample->shape.dim_count > 1) {
        random_all_to_all(sample, &random, coarse);
    } else if (kind != SG_ALL_REDUCE) {
        random_exchange(sample, &random, has_on);
    }
    sample_finish(sample);
}

void sample_random(Sample *sample, uint64_t seed, int rank_count) {
    Random random = {seed};
    sample_begin(sample, &random, rank_count);
    random_move(sample, seed, random);
}

void sample_random_on(Sample *sample, uint64_t seed, const sg_mesh *mesh) {
    Random random = {seed};
    *sample = (Sample){.plan.mesh = *mesh};
    random_tensor(sample, &random);
    random_move(sample, seed, random);
}
