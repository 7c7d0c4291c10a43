// With `T: {max: 64, per: dp}`, each rank along dp works on its rows at its own T. That needs:
//
//   - No tensor whose shape follows T moves along dp, but for rows on their way to experts.
//   - A rank's T meets only its own rows: see shard/own_rows.c.
//   - What the ranks hold as replicas along dp really is alike, unless its shape shows that it is
//     not. A mask of [T, T] may differ. So may the number 1 / T, but not as a result of the run.
#include "driver/own_sizes.h"

#include "shard/own_rows.h"

typedef struct OwnSizes {
    Diag *diag;
    const Plan *plan;
    unsigned *unalike;       // by TensorValue.index: the axes along which its replicas may differ
    const Hyperedge **edges; // by tensor: one that carries it, if any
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
    if (!move)
        return true;
    const TensorValue *moved = step->inputs[0];
    const Hyperedge *edge = check->edges[moved->tensor->index];
    unsigned crossed = move_barred_axes(move) | (check->unalike[moved->index] & move_joins(move));
    if (edge)
        crossed |= (edge->unalike & move_joins(move)) |
                   (edge->own_terms & move->to->partial & ~move->from->partial);
    return !crossed || refuse(check, moved->tensor, crossed, "move");
}

static bool check_result(const OwnSizes *check, const TensorValue *value) {
    const Hyperedge *edge = check->edges[value->tensor->index];
    const Pin *pin = value->tensor->pin;
    unsigned hidden = check->unalike[value->index];
    if (edge) // its shards are of different versions, which only a pin can ask for
        hidden |= edge->unalike & ~(unsigned)(pin ? pin->fixed & value->layout->split : 0);
    hidden &= ~shape_own_axes(value->layout->shape);
    return !hidden || refuse(check, value->tensor, hidden, "be replicated");
}

bool check_own_sizes(Diag *diag, const Plan *plan, const FactorGraph *factor_graph) {
    bool any = false;
    EACH (size, plan->graph->run_sizes)
        any |= (*size)->per != 0;
    if (!any)
        return true;
    OwnSizes check = {diag, plan, NEW_ARRAY(diag->arena, unsigned, plan->values.count),
                      NEW_ARRAY(diag->arena, const Hyperedge *, plan->tensors.count)};
    EACH (edge, factor_graph->edges)
        if (!(*edge)->bond)
            check.edges[(*edge)->tensor->index] = *edge;
    EACH (step, plan->steps)
        if (!check_step(&check, *step))
            return false;
    EACH (vertex, factor_graph->vertices) {
        AxisSet mixed = mixed_axes(*vertex, (*vertex)->strategy);
        if (mixed)
            return refuse(&check, (*vertex)->tensor, mixed, "be computed from other ranks' shards");
    }
    EACH (value, plan->values)
        if ((*value)->is_output && !check_result(&check, *value))
            return false;
    EACH (update, plan->updates)
        if (!check_result(&check, update->next))
            return false;
    return true;
}
