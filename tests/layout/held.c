#include "layout/held.h"

#include "support/load.h"

static const char *plan_text(Arena *arena, const char *mesh, const char *shape, const char *pin) {
    return arena_format(arena, "mesh: {%s}\nparams: {w: %s}\noutputs: [w]\nlayouts: {w: '%s'}\n",
                        mesh, shape, pin);
}

const Layout *layout_from_text(Arena *arena, const char *mesh, const char *shape, const char *pin) {
    Job *job = load_plan(arena, plan_text(arena, mesh, shape, pin));
    const Tensor *tensor = tensor_named(job, "w");
    return layout_of(&job->target->layouts, tensor->shape, tensor->pin->at, NULL);
}

const char *layout_error(Arena *arena, const char *mesh, const char *shape, const char *pin) {
    return load_error(arena, plan_text(arena, mesh, shape, pin));
}

uint64_t held_indices(const Layout *layout, int rank, int dim, int64_t size) {
    int coords[SG_MAX_AXES];
    sg_mesh_coords(layout->mesh, rank, coords);
    sg_indices held;
    sg_indices_init(&held, layout->mesh, layout->at, coords, dim, size);
    uint64_t bits = 0;
    for (int64_t local = 0; local < held.count; local++)
        bits |= UINT64_C(1) << sg_indices_global(&held, local);
    return bits;
}
