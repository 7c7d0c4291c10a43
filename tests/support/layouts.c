#include "support/layouts.h"

void random_mesh(Random *random, sg_mesh *mesh) {
    do {
        *mesh = (sg_mesh){.axis_count = random_between(random, 1, 3), .names = {"a", "b", "c"}};
        for (int axis = 0; axis < mesh->axis_count; axis++)
            mesh->sizes[axis] = random_between(random, 2, 4);
    } while (sg_mesh_size(mesh) > 24);
}

const Shape *random_shape(Random *random, const Job *job) {
    static const int round_sizes[] = {4, 8, 12, 16, 24, 48};
    Shape shape = {.dim_count = random_between(random, 1, 3)};
    bool round = random_between(random, 0, 1);
    for (int d = 0; d < shape.dim_count; d++)
        shape.dims[d] = round ? round_sizes[random_between(random, 0, 7 - 2 * shape.dim_count)]
                              : random_between(random, 1, 11);
    return shape_intern(job->arena, &job->graph->shapes, &shape);
}

static sg_placement random_on(Random *random, Layouts *layouts, int axis) {
    int coords[3];
    size_t count = (size_t)random_between(random, 1, 3);
    for (size_t i = 0; i < count; i++)
        coords[i] = random_between(random, 0, layouts->mesh->sizes[axis] - 1);
    return (sg_placement){.holders = holders_intern(layouts, coords, count)};
}

// For all of the dimension, or for what a cut in two leaves of it.
static const int64_t *random_sizes(Random *random, Layouts *layouts, int axis, int64_t size) {
    int64_t sizes[16];
    int ranks = layouts->mesh->sizes[axis];
    size /= random_between(random, 1, 2);
    for (int i = 0; i < ranks; size -= sizes[i++])
        sizes[i] = i + 1 < ranks ? random_between(random, 0, (int)(size + 1) / 2) : size;
    return sizes_intern(layouts, sizes, ranks);
}

static sg_placement random_placement(Random *random, Layouts *layouts, int axis, const Shape *shape,
                                     sg_reduction reduction, sg_part parts[2]) {
    int dim = random_between(random, 0, shape->dim_count - 1);
    sg_placement cut = {.pieces = 1, .block = 1, .copies = 1, .dim = dim};
    if (reduction == SG_SUM && random_between(random, 0, 3) == 0)
        reduction = SG_AVG;
    switch (random_between(random, 0, 13)) {
    case 0:
    case 1:
        return (sg_placement){0};
    case 2:
    case 3:
    case 4:
        return (sg_placement){.reduction = reduction};
    case 5:
        cut.pieces = random_between(random, 2, 4);
        return cut;
    case 6:
        cut.block = random_between(random, 2, 4);
        return cut;
    case 7:
        cut.copies = 2;
        cut.reduction = random_between(random, 0, 1) ? reduction : SG_COMPLETE;
        return cut;
    case 8:
        parts[0] = (sg_part){random_between(random, 0, (int)shape->dims[dim]), 1};
        parts[1] = (sg_part){shape->dims[dim] - parts[0].size, random_between(random, 1, 2)};
        cut.pieces = 2;
        cut.parts = parts;
        return cut;
    case 9:
        cut.pieces = random_between(random, 0, 3) ? 1 : 2;
        cut.ends = random_sizes(random, layouts, axis, shape->dims[dim]);
        return cut;
    case 10:
        cut.pieces = random_between(random, 0, 3) ? 1 : 2;
        cut.block = random_between(random, 0, 3) ? 1 : 2;
        cut.zigzag = 1;
        return cut;
    default:
        return cut;
    }
}

const Layout *random_layout(Random *random, const Job *job, const Shape *shape,
                            sg_reduction reduction) {
    const Layout *layout = NULL;
    while (!layout) {
        sg_placement at[SG_MAX_AXES];
        sg_part parts[SG_MAX_AXES][2];
        for (int axis = 0; axis < job->target->mesh.axis_count; axis++)
            at[axis] = random_placement(random, &job->target->layouts, axis, shape, reduction,
                                        parts[axis]);
        layout = layout_of(&job->target->layouts, shape, at, NULL);
    }
    return layout;
}

const Layout *random_placed(Random *random, const Job *job, const Layout *layout) {
    sg_placement at[SG_MAX_AXES];
    for (int axis = 0; axis < layout->mesh->axis_count; axis++)
        at[axis] = random_between(random, 0, layout->at[axis].pieces ? 7 : 2)
                       ? layout->at[axis]
                       : random_on(random, &job->target->layouts, axis);
    const Layout *placed = layout_of(&job->target->layouts, layout->shape, at, NULL);
    return placed ? placed : layout;
}
