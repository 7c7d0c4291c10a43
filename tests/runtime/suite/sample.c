#include "sample.h"

#include "model.h"

#include <stdio.h>
#include <string.h>

void sample_add(Sample *sample, sg_move_kind kind, sg_group group, const sg_placement *to) {
    sample->moves[sample->move_count++] = (sg_collective){kind, group};
    memcpy(sample->layouts[sample->move_count], to, sizeof sample->layouts[0]);
}

static void complete(Sample *sample) {
    sg_placement layout[SG_MAX_AXES];
    sg_group group = {0};
    bool is_partial = false;
    memcpy(layout, sample->layouts[sample->move_count], sizeof layout);
    for (int axis = 0; axis < sample->plan.mesh.axis_count; axis++) {
        group.ways[axis] = model_pending_ways(&sample->plan.mesh, layout, axis);
        group.stride[axis] = 1;
        is_partial |= layout[axis].reduction != SG_COMPLETE;
        layout[axis].reduction = SG_COMPLETE;
    }
    if (is_partial || !sample->move_count)
        sample_add(sample, is_partial ? SG_ALL_REDUCE : SG_SLICE, group, layout);
}

void sample_finish(Sample *sample) {
    static const int outputs[] = {SAMPLE_OUTPUT};
    complete(sample);
    int count = sample->move_count, *operand = sample->operands;
    sample->tensors[SAMPLE_INPUT] =
        (sg_tensor){"x", SG_INPUT, sample->dtype, &sample->shape, sample->layouts[0], NULL, false};
    sample->tensors[SAMPLE_OUTPUT] = (sg_tensor){
        "y", SG_COMPUTED, sample->dtype, &sample->shape, sample->layouts[count], NULL, false};
    for (int i = 0; i < count; i++) {
        sample->copies[i] = (sg_copy){SAMPLE_OUTPUT, sample->layouts[i + 1]};
        sample->steps[i] =
            (sg_step){.name = sg_move_kind_name(sample->moves[i].kind), .move = &sample->moves[i]};
        *operand++ = i ? i + 1 : SAMPLE_INPUT;
        *operand++ = i + 1 < count ? i + 2 : SAMPLE_OUTPUT;
    }
    sample->plan = (sg_plan){.format = SG_FORMAT,
                             .name = "sample",
                             .mesh = sample->plan.mesh,
                             .tensors = sample->tensors,
                             .copies = sample->copies,
                             .steps = sample->steps,
                             .operands = sample->operands,
                             .outputs = outputs,
                             .sizes = &sample->size,
                             .tensor_count = 2,
                             .copy_count = count - 1,
                             .step_count = count,
                             .output_count = 1,
                             .size_count = sample->size.max != 0};
}

static void print_layout(const sg_mesh *mesh, const sg_placement *layout) {
    for (const sg_placement *at = layout; at < layout + mesh->axis_count; at++) {
        if (at->pieces)
            fprintf(stderr, " SS(%d,%d,block=%d,copies=%d)", at->dim, (int)at->pieces,
                    (int)at->block, (int)at->copies);
        fputs(at->zigzag ? "/zigzag" : "", stderr);
        for (const int64_t *end = at->ends; end && *end >= 0; end++)
            fprintf(stderr, "/..%d", (int)*end);
        for (int64_t i = 0; at->parts && i < at->pieces; i++)
            fprintf(stderr, "/%dx%d", (int)at->parts[i].size, (int)at->parts[i].copies);
        for (const int *holder = at->holders; holder && *holder >= 0; holder++)
            fprintf(stderr, holder == at->holders ? " On:%d" : ",%d", *holder);
        if (at->reduction || (!at->pieces && !at->holders))
            fprintf(stderr, "%s%s",
                    at->pieces      ? "+"
                    : at->reduction ? " "
                                    : " R",
                    sg_reduction_name(at->reduction));
    }
    fputc('\n', stderr);
}

void sample_print(const Sample *sample) {
    const sg_mesh *mesh = &sample->plan.mesh;
    fprintf(stderr, "%s, mesh", sg_dtype_name(sample->dtype));
    for (int axis = 0; axis < mesh->axis_count; axis++)
        fprintf(stderr, " %d", mesh->sizes[axis]);
    fprintf(stderr, ", shape");
    for (int dim = 0; dim < sample->shape.dim_count; dim++)
        fprintf(stderr, " %d%s", (int)sample->shape.dims[dim],
                sample->shape.varies[dim] ? "?" : "");
    for (int i = 0; i <= sample->move_count; i++) {
        fprintf(stderr, "%s", i ? sample->steps[i - 1].name : "\nfrom");
        print_layout(mesh, sample->layouts[i]);
    }
}
