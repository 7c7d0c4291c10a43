// Merges the layouts that are pinned on one tensor, and fits them to its shape. Each layout claims
// the axes that it sets, and on each axis the highest precedence wins: a later pin, then an earlier
// one, then the declaration, then a style. For a tensor `w` of two dimensions:
//
//     param **: [S(0), R]      claims dp and tp
//     w: {tp: S(-1)}           claims tp
//
// gives [S(0), S(1)]. Only now is the shape known, so only now can negative dimensions and `inner`
// be spelled out.
#include "base/numbers.h"
#include "front/written_layout.h"
#include "layout/nest.h"

#include <inttypes.h>

void claims_add(Claims *claims, const WrittenLayout *layout) {
    for (int axis = 0; axis < SG_MAX_AXES; axis++)
        if (has_bit(layout->axes, axis) &&
            (!claims->on[axis] || claims->on[axis]->precedence <= layout->precedence))
            claims->on[axis] = layout;
}

typedef struct Fitting {
    Job *job;
    Diag *diag;
    const Shape *shape;
    const char *name;
} Fitting;

static bool fail_to_fit(const Fitting *fitting, Source source, const char *problem) {
    return fail(fitting->diag, source, TAG_LAYOUT, "this layout does not fit `%s`, of shape %s: %s",
                fitting->name, shape_text(fitting->diag->arena, fitting->shape), problem);
}

static bool check_tensor_map(const Fitting *fitting, const WrittenLayout *layout, Source source) {
    size_t dims = (size_t)fitting->shape->dim_count;
    if (layout->map_dims == dims || (layout->map_dims < dims && !layout->maps_every_dim))
        return true;
    fail_to_fit(fitting, source,
                arena_format(
                    fitting->diag->arena, "a tensor map %s %zu entries, one per dimension, not %zu",
                    layout->maps_every_dim ? "needs" : "has at most", dims, layout->map_dims));
    return layout->map_dims < dims &&
           diag_help(fitting->diag, "add a None for each of the rest, or write PartitionSpec(...)");
}

static bool fit_holders(const Fitting *fitting, const WrittenPlacement *written, int axis,
                        sg_placement *at) {
    Target *target = fitting->job->target;
    int size = target->mesh.sizes[axis];
    int *coords = NEW_ARRAY(fitting->job->arena, int, written->coords.count);
    for (size_t i = 0; i < written->coords.count; i++) {
        int64_t coord = written->coords.at[i];
        if (coord < -size || coord >= size)
            return fail(fitting->diag, written->source, TAG_LAYOUT,
                        "the axis `%s` has no coordinate %" PRId64 ": its size is %d",
                        target->mesh.names[axis], coord, size);
        coords[i] = (int)(coord < 0 ? coord + size : coord);
    }
    at->holders = holders_intern(&target->layouts, coords, written->coords.count);
    return true;
}

static bool fit_axis(const Fitting *fitting, const WrittenLayout *layout, int axis, Pin *pin) {
    const WrittenPlacement *written = &layout->placements[axis];
    *(written->automatic ? &pin->automatic : &pin->fixed) |= (AxisSet)(1 << axis);
    pin->sources[axis] = written->source;
    if (!check_tensor_map(fitting, layout, written->source))
        return false;
    sg_placement *at = &pin->at[axis];
    *at = written->at;
    if (written->coords.count)
        return fit_holders(fitting, written, axis, at);
    int dim_count = fitting->shape->dim_count;
    if (at->pieces && (at->dim < -dim_count || at->dim >= dim_count))
        return fail_to_fit(fitting, written->source,
                           arena_format(fitting->diag->arena, "it has no dimension %d", at->dim));
    at->dim += at->dim < 0 ? dim_count : 0;
    return true;
}

static bool nest_inner_axes(const Fitting *fitting, const Claims *claims, Pin *pin) {
    Job *job = fitting->job;
    AxisSet inner[SG_MAX_DIMS] = {0};
    for (int axis = 0; axis < job->target->mesh.axis_count; axis++)
        if (pin->at[axis].pieces && claims->on[axis]->placements[axis].inner)
            inner[pin->at[axis].dim] |= axis_bit(axis);
    for (int d = 0; d < fitting->shape->dim_count; d++) {
        if (!inner[d])
            continue;
        const char *problem =
            placements_nest_inner(&job->target->layouts, fitting->shape, d, inner[d], pin->at);
        if (problem)
            return fail_to_fit(fitting, pin->sources[__builtin_ctz(inner[d])], problem);
    }
    return true;
}

// Adds the axes one at a time, to blame the first that cannot be.
static void fail_at_culprit(const Fitting *fitting, const Pin *pin) {
    sg_placement at[SG_MAX_AXES] = {0};
    for (int axis = 0; axis < SG_MAX_AXES; axis++) {
        const char *problem;
        at[axis] = pin->at[axis];
        if (!layout_of(&fitting->job->target->layouts, fitting->shape, at, &problem)) {
            fail_to_fit(fitting, pin->sources[axis], problem);
            return;
        }
    }
}

static bool fit_axes_together(const Fitting *fitting, const Claims *claims, Pin *pin) {
    if (!nest_inner_axes(fitting, claims, pin))
        return false;
    if (layout_of(&fitting->job->target->layouts, fitting->shape, pin->at, NULL))
        return true;
    fail_at_culprit(fitting, pin);
    return false;
}

// The `sizes` of a style are only a preference: where other axes leave them no room, its blocks do.
const Pin *claims_settle(Job *job, Diag *diag, const Claims *claims, const Shape *shape,
                         const char *name) {
    Fitting fitting = {job, diag, shape, name};
    Pin *pin = NEW(job->arena, Pin);
    for (int axis = 0; axis < SG_MAX_AXES; axis++)
        if (claims->on[axis] && !fit_axis(&fitting, claims->on[axis], axis, pin))
            return NULL;
    for (int axis = 0; axis < SG_MAX_AXES; axis++) {
        if (!pin->at[axis].ends || claims->on[axis]->precedence != PRECEDENCE_STYLE)
            continue;
        Pin tried = *pin;
        if (!fit_axes_together(&(Fitting){job, &(Diag){.arena = diag->arena}, shape, name}, claims,
                               &tried))
            pin->at[axis].ends = NULL;
    }
    return fit_axes_together(&fitting, claims, pin) ? pin : NULL;
}
