#include "driver/warner.h"

Source pin_source(const Tensor *tensor, int axis) {
    return tensor->pin && has_bit(tensor->pin->fixed, axis) ? tensor->pin->sources[axis]
                                                            : tensor->source;
}

bool is_first_warning(Warner *warner, Source source) {
    void **slot = map_slot(warner->diag->arena, &warner->warned, &source, sizeof source);
    bool first = !*slot;
    *slot = warner;
    return first;
}

void suggest(Warner *warner, const Tensor *tensor, int axis, const char *placement) {
    diag_help(warner->diag, "pin `%s: {%s: %s}`", tensor->name,
              warner->job->target->mesh.names[axis], placement);
}

const Layout *stored_layout(const Warner *warner, const Tensor *tensor) {
    return warner->plan->homes[tensor->index]->layout;
}

AxisSet anchored_cuts(const Warner *warner, const Tensor *param, int dim) {
    if (param->role != SG_PARAM || !param->pin)
        return 0;
    AxisSet pinned = layout_axes_on(stored_layout(warner, param), dim) & param->pin->fixed;
    return pinned & (AxisSet)~warner->job->constraints.fsdp;
}

Heads heads_at(Warner *warner, const Tensor *tensor, int dim, int64_t size) {
    warner->readers = warner->readers ? warner->readers : readers_of(warner->job->graph);
    return heads_of(warner->diag->arena, warner->readers, tensor, dim, size);
}

const Move *move_of_heads(const Plan *plan, const Heads *heads, int axis) {
    EACH (step, plan->steps) {
        const Move *move = (*step)->move;
        const Tensor *tensor = move ? (*step)->inputs[0]->tensor : NULL;
        if (move && has_bit(move->axes & move->from->split, axis) && tensor->role != SG_PARAM &&
            map_find(&heads->tensors, &tensor, sizeof tensor) ==
                &tensor->shape->dims[move->from->at[axis].dim])
            return move;
    }
    return NULL;
}
