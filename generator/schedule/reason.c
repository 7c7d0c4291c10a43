#include "schedule/reason.h"

#include "base/numbers.h"
#include "layout/overlap.h"

static void add_need(Text *text, const Layout *from, const Layout *to, int axis) {
    const sg_placement *had = &from->at[axis], *needed = &to->at[axis];
    const char *name = from->mesh->names[axis];
    if (needed->routing > SG_BY_GROUP)
        text_format(text, "the ends of its own experts' rows along %s", name);
    else if (needed->routing)
        text_format(text, "the rows of its own %s along %s",
                    needed->routing == SG_BY_TOKEN ? "tokens" : "experts", name);
    else if (needed->holders)
        text_format(text, "it %s along %s", placement_text(text->arena, needed), name);
    else if (had->reduction && !needed->reduction)
        text_format(text, "the whole %s over %s", sg_reduction_name(had->reduction), name);
    else if (needed->reduction && needed->reduction != had->reduction)
        text_format(text, "a partial %s over %s", sg_reduction_name(needed->reduction), name);
    else if (had->holders && !needed->pieces)
        text_format(text, "it on every rank along %s", name);
    else if (!needed->pieces)
        text_format(text, "dimension %d whole along %s", had->dim, name);
    else if (had->pieces && had->dim == needed->dim)
        text_format(text, "dimension %d as %s along %s", needed->dim,
                    placement_text(text->arena, needed), name);
    else
        text_format(text, "dimension %d split over %s", needed->dim, name);
}

// The axes that make a conversion cost something or, if none does, those that it changes.
static AxisSet telling_axes(const Layout *from, const Layout *to) {
    AxisSet changed = 0;
    for (int axis = 0; axis < from->mesh->axis_count; axis++)
        changed |= placement_equal(&from->at[axis], &to->at[axis]) ? 0 : axis_bit(axis);
    AxisSet costly = (from->split & (AxisSet)~layout_kept_axes(from, to)) |
                     (from->partial & (AxisSet)~to->partial) | layout_sent_axes(from, to);
    return costly & changed ? costly & changed : changed;
}

static const char *op_reason(Arena *arena, const Op *op, bool of_param, const Layout *from,
                             const Layout *to) {
    Text text = {.arena = arena};
    text_format(&text, "%s needs ", op->call->op_name);
    AxisSet axes = telling_axes(from, to);
    for (int axis = 0; axes >> axis; axis++)
        if (has_bit(axes, axis)) {
            add_need(&text, from, to, axis);
            text_add(&text, axes >> (axis + 1) ? " and " : "");
        }
    text_add(&text, of_param ? ", of a parameter" : "");
    return text_string(&text);
}

const char *conversion_reason(Reasons *reasons, const Hyperedge *edge, Endpoint reader,
                              const Layout *from, const Layout *to) {
    const Vertex *vertex = reader.vertex;
    if (vertex->kind == VERTEX_PIN)
        return vertex->tensor->pin->implied & telling_axes(from, to)
                   ? "a gradient is laid out like the optimizer's state"
                   : "to meet its pin";
    if (vertex->kind == VERTEX_OUTPUT)
        return "an output is never left partial";
    if (vertex->kind == VERTEX_LEAF && vertex->tensor->update)
        return vertex->tensor->role == SG_STATE ? "a state keeps its layout"
                                                : "a parameter keeps its layout";
    if (vertex->kind == VERTEX_LEAF)
        return edge->tensor->pin ? "to meet its pin" : "a gradient is laid out like its tensor";
    bool of_param = edge->stored && edge->stored->role == SG_PARAM;
    const void *key[] = {vertex->op->call, from, to, of_param ? from : NULL};
    const char **slot = (const char **)map_slot(reasons->arena, &reasons->known, key, sizeof key);
    return *slot ? *slot : (*slot = op_reason(reasons->arena, vertex->op, of_param, from, to));
}
