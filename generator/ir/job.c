#include "ir/job.h"

Job *job_new(Arena *arena) {
    Target *target = NEW(arena, Target);
    target->layouts = (Layouts){.arena = arena, .mesh = &target->mesh};
    target->hardware = ideal_hardware();
    Job job = {
        arena, .graph = graph_new(arena), .target = target,
        .constraints = {.regather = true, .overlap = true, .techniques = true, .pipeline.axis = -1},
        .stage_ranks = 1};
    return arena_copy(arena, &job, sizeof job);
}

const Job *job_of_one_stage(const Job *job) {
    if (job->constraints.pipeline.axis < 0)
        return job;
    Job *flat = arena_copy(job->arena, job, sizeof *job);
    Target *target = flat->target = arena_copy(job->arena, job->target, sizeof *target);
    target->mesh.sizes[job->constraints.pipeline.axis] = 1;
    target->mesh.ranks = NULL;
    target->layouts = (Layouts){.arena = job->arena, .mesh = &target->mesh};
    flat->whole = job;
    return flat;
}

AxisSet axes_that_split_inputs(const Job *job) {
    AxisSet axes = 0;
    EACH (tensor, job->graph->tensors) {
        const Pin *pin = (*tensor)->role == SG_INPUT ? (*tensor)->pin : NULL;
        for (int axis = 0; pin && axis < job->target->mesh.axis_count; axis++)
            axes |= (AxisSet)((pin->at[axis].pieces > 0) << axis);
    }
    return axes;
}
