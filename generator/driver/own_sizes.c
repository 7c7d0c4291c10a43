// With `T: {max: 64, per: dp}`, each rank along dp works on its rows at its own T. That needs:
//
//   - No tensor whose shape follows T moves along dp.
//   - What the ranks hold as replicas along dp really is alike, unless its shape shows that it is
//     not. A mask of [T, T] may differ. So may the number 1 / T, but not as a result of the run.
#include "driver/own_sizes.h"

typedef struct OwnSizes {
    Diag *diag;
    const Plan *plan;
    unsigned *unalike; // by TensorValue.index: the axes along which its replicas may differ
} OwnSizes;

static bool refuse(const OwnSizes *check, const Tensor *tensor, unsigned axes, const char *fault) {
    int axis = __builtin_ctz(axes);
    const char *axis_name = check->plan->target->mesh.names[axis];
    RunSize *const *size = check->plan->graph->run_sizes.at;
    while (!has_bit((*size)->per, axis))
        size++;
    fail(check->diag, tensor->source, TAG_NEEDS_COMMUNICATION,
         "ranks along %s may bind different values to %s, so `%s` cannot %s along %s", axis_name,
         (*size)->name, tensor->name, fault, axis_name);
    return diag_help(check->diag,
                     "give it a dimension for the ranks, and keep that split, as `[%s, %s, ...]` "
                     "with `{%s: S(0)}`; or leave out `per`",
                     axis_name, (*size)->name, axis_name);
}

static unsigned axes_of_arguments(const RunSizes *sizes, const Call *call) {
    unsigned axes = 0;
    for (const sg_arg *arg = call->args; arg && arg < call->args + call->arg_count; arg++)
        for (int i = 0; arg->varies && i < (arg->kind == SG_ARG_INTS ? arg->count : 1); i++)
            axes |= formula_own_axes(sizes, arg->varies[i]);
    return axes;
}

static bool check_step(const OwnSizes *check, const Step *step) {
    unsigned read =
        step->op ? axes_of_arguments(&check->plan->graph->run_sizes, step->op->call) : 0;
    for (int i = 0; i < step->input_count; i++)
        read |=
            check->unalike[step->inputs[i]->index] | shape_own_axes(step->inputs[i]->layout->shape);
    for (int i = 0; i < step->output_count; i++)
        check->unalike[step->outputs[i]->index] =
            read & ~(unsigned)layout_used_axes(step->outputs[i]->layout);
    const Move *move = step->move;
    unsigned crossed = move ? read & (move->axes | (move->to->partial & ~move->from->partial)) : 0;
    return !crossed || refuse(check, step->inputs[0]->tensor, crossed, "move");
}

static bool check_result(const OwnSizes *check, const TensorValue *value) {
    unsigned hidden = check->unalike[value->index] & ~shape_own_axes(value->layout->shape);
    return !hidden || refuse(check, value->tensor, hidden, "be replicated");
}

bool check_own_sizes(Diag *diag, const Plan *plan) {
    bool any = false;
    EACH (size, plan->graph->run_sizes)
        any |= (*size)->per != 0;
    if (!any)
        return true;
    OwnSizes check = {diag, plan, NEW_ARRAY(diag->arena, unsigned, plan->values.count)};
    EACH (step, plan->steps)
        if (!check_step(&check, *step))
            return false;
    EACH (value, plan->values)
        if ((*value)->is_output && !check_result(&check, *value))
            return false;
    EACH (update, plan->updates)
        if (!check_result(&check, update->next))
            return false;
    return true;
}
