#include "report/keeping.h"

#include "base/units.h"
#include "layout/shards.h"

// Of the tensor's values: one that waits in memory for the backward pass, and the steps that make
// one again.
typedef struct Fate {
    const TensorValue *kept;
    const Step *op_again, *move_again;
} Fate;

static Fate fate_of(const Plan *plan, const Tensor *tensor) {
    Fate fate = {0};
    EACH (entry, plan->values) {
        const TensorValue *value = *entry;
        const Step *maker = value->made_by;
        if (value->tensor != tensor || !maker)
            continue;
        size_t last_use = value->buffer->last_use;
        if (maker->is_rerun && maker->phase != PHASE_FORWARD)
            *(maker->op ? &fate.op_again : &fate.move_again) = maker;
        else if (maker->phase == PHASE_FORWARD && !value->is_output &&
                 plan->steps.at[last_use]->phase != PHASE_FORWARD)
            fate.kept = value;
    }
    return fate;
}

static bool leaves_layer(const Plan *plan, const Tensor *tensor) {
    EACH (op, plan->graph->ops)
        EACH (input, (*op)->inputs)
            if (*input == tensor && (*op)->phase == PHASE_FORWARD && tensor->scope->layer &&
                (*op)->results.at[0]->scope->layer != tensor->scope->layer)
                return true;
    return false;
}

static const char *why_kept(const Plan *plan, const TensorValue *kept) {
    const Constraints *constraints = &plan->job->constraints;
    if (kept->param && !constraints->regather)
        return "`regather` is false";
    if (kept->tensor->is_dropped)
        return "`recompute` drops it, but it shares its bytes with a tensor that is kept";
    if (leaves_layer(plan, kept->tensor))
        return "A layer hands it on, and recomputation starts from there";
    if (!constraints->may_recompute)
        return "`recompute` does not drop it";
    return constraints->memory ? "The plan fits its memory limit without dropping it"
                               : "No `recompute` pattern drops it, and there is no memory limit";
}

static void describe_rerun(Page *page, const Plan *plan, const Step *step, const char *why) {
    page_line(page, "`%s` makes it again, in %s. %s.", step->id,
              seconds_text(page->out->arena, step->seconds * step_runs(plan, step)), why);
}

static void describe_saving(Page *page, const Plan *plan, const Tensor *tensor) {
    Arena *arena = page->out->arena;
    Fate fate = fate_of(plan, tensor);
    const char *for_limit = "That is to meet the memory limit";
    if (fate.op_again) {
        page_heading(page, "it is recomputed in the backward pass");
        describe_rerun(page, plan, fate.op_again,
                       tensor->is_dropped                 ? "`recompute` drops it"
                       : fate.op_again->outputs[0]->param ? "So is any view of a gathered parameter"
                       : plan->job->constraints.may_recompute
                           ? for_limit
                           : "Its op has another result that is dropped");
        return;
    }
    if (fate.kept) {
        page_heading(page, "it is kept for the backward pass");
        page_line(page, "It holds %s as %s%s, until `%s`. %s.",
                  bytes_text(arena, value_bytes(fate.kept)), layout_text(arena, fate.kept->layout),
                  plan->turns.count && fate.kept->made_by->cadence == SG_EACH
                      ? " for each micro-batch in flight"
                      : "",
                  plan->steps.at[fate.kept->buffer->last_use]->id, why_kept(plan, fate.kept));
    }
    if (fate.move_again) {
        const TensorValue *made = fate.move_again->outputs[0];
        page_heading(page, "its copy as %s is dropped after the forward pass",
                     layout_text(arena, made->layout));
        describe_rerun(page, plan, fate.move_again,
                       made->param && plan->job->constraints.regather
                           ? "`regather: false` would keep it"
                       : plan->job->constraints.memory
                           ? "The op that reads it is recomputed, or the memory limit needs that"
                           : "The op that reads it is recomputed");
    }
    const TensorValue *home = plan->homes[tensor->index];
    if (!fate.kept && !fate.move_again && tensor->producer && !home->is_output)
        page_heading(page, "the backward pass does not need it");
}

static void describe_sum(Page *page, const Plan *plan, const Tensor *tensor) {
    Arena *arena = page->out->arena;
    const Step *step = plan->homes[tensor->index]->made_by;
    while (step->move)
        step = step->inputs[0]->made_by;
    const TensorValue *sum = step->outputs[0];
    page_heading(page, "it adds up over %d micro-batches", plan->graph->microbatches);
    page_line(page, "The sum of `%s` is kept as %s, in %s.", step->inputs[0]->tensor->name,
              layout_text(arena, sum->layout), bytes_text(arena, value_bytes(sum)));
    const Step *term = step->inputs[0]->made_by;
    AxisSet sooner = 0;
    for (; term && term->move; term = term->inputs[0]->made_by)
        sooner |= term->move->from->partial & (AxisSet)~term->move->to->partial;
    if (sooner)
        page_line(page, "Along %s each term is reduced as it comes.",
                  axes_text(arena, &plan->target->mesh, sooner));
    if (sum->layout->partial)
        page_line(page, "Along %s each rank adds up its own terms, and only the sum is reduced.",
                  axes_text(arena, &plan->target->mesh, sum->layout->partial));
}

void describe_keeping(Page *page, const Plan *plan, const Tensor *tensor) {
    const Op *op = tensor->producer;
    if (op && op->call->rule->kind == SG_ACCUMULATE && plan->graph->microbatches > 1)
        describe_sum(page, plan, tensor);
    else if (plan->graph->loss && (op ? op->phase == PHASE_FORWARD : !tensor->of_optimizer))
        describe_saving(page, plan, tensor);
}
