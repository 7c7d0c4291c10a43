#include "ir/job.h"

Job *job_new(Arena *arena) {
    Target *target = NEW(arena, Target);
    target->layouts = (Layouts){.arena = arena, .mesh = &target->mesh};
    target->hardware = (Hardware){.flops = 989e12, .memory_bandwidth = 3.35e12};
    for (int axis = 0; axis < SG_MAX_AXES; axis++)
        target->hardware.links[axis] = (Link){.bandwidth = 100e9, .latency = 5e-6};
    Job job = {arena, .graph = graph_new(arena), .target = target,
               .constraints = {.regather = true, .overlap = true}};
    return arena_copy(arena, &job, sizeof job);
}
