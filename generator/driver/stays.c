#include "driver/stays.h"

const char *reader_name(const Violation *violation) {
    return violation->reader ? violation->reader->call->op_name : "its pin";
}

bool check_state_stays(Diag *diag, const Plan *plan) {
    EACH (violation, plan->violations) {
        const Tensor *state = violation->stored;
        if (state->role != SG_STATE)
            continue;
        int axis = __builtin_ctz(violation->axes);
        const char *axis_name = violation->from->mesh->names[axis];
        bool is_update = violation->is_update;
        fail(diag, violation->reader ? violation->reader->source : violation->tensor->source,
             TAG_NEEDS_COMMUNICATION, "the state `%s` would have to move along %s", state->name,
             axis_name);
        diag_note(diag, "%s is %s, but %s needs %s", violation->tensor->name,
                  layout_text(diag->arena, violation->from),
                  is_update ? "the state" : reader_name(violation),
                  layout_text(diag->arena, violation->to));
        const Layout *better = is_update ? violation->from : violation->to;
        if (better->shape == state->shape && !better->at[axis].reduction)
            diag_help(diag, "pin `%s: {%s: %s}`", state->name, axis_name,
                      placement_text(diag->arena, &better->at[axis]));
        return false;
    }
    return true;
}

bool check_stages(Diag *diag, const Plan *plan) {
    const Tensor *tensor = plan->misplaced;
    if (!tensor)
        return true;
    int axis = plan->job->constraints.pipeline.axis, ranks = plan->job->stage_ranks;
    const Layout *home = plan->homes[tensor->index]->layout;
    if (tensor->pin && tensor->pin->at[axis].holders &&
        holder_count(&tensor->pin->at[axis], ranks) < ranks &&
        tensor->pin->at[axis].holders != home->at[axis].holders) {
        fail(diag, tensor->pin->sources[axis], TAG_LAYOUT,
             "`%s` is pinned %s along %s, but a stage on another rank uses it", tensor->name,
             placement_text(diag->arena, &tensor->pin->at[axis]), plan->target->mesh.names[axis]);
        return diag_help(diag, "leave that axis out of the pin, or say where the `stages` begin");
    }
    fail(diag, tensor->source, TAG_UNSUPPORTED,
         "the state `%s` is updated, and more than one stage holds it", tensor->name);
    return diag_help(diag, "stages work on different micro-batches at once: give each its own "
                           "state, or pass the value as an input");
}
