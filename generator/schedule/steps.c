#include "schedule/steps.h"

TensorValue *add_value(Plan *plan, const Tensor *tensor, const Layout *layout) {
    TensorValue *value = NEW(plan->arena, TensorValue);
    *value = (TensorValue){.tensor = tensor, .layout = layout, .index = plan->values.count};
    value->param = tensor->role == SG_PARAM ? tensor : NULL;
    PUSH(plan->arena, plan->values, value);
    return value;
}

Step *append_step(Plan *plan, Step *step) {
    step->index = plan->steps.count;
    for (int i = 0; i < step->output_count; i++)
        step->outputs[i]->made_by = step;
    PUSH(plan->arena, plan->steps, step);
    return step;
}

Step *add_step(Plan *plan, Step step) {
    const Job *job = plan->job;
    TensorValue *result = step.outputs[0];
    if (step.move || step.op->call->rule->is_view)
        result->param = step.inputs[0]->param;
    bool adds_up = step.op && step.op->call->rule->kind == SG_ACCUMULATE;
    if (plan->graph->microbatches == 1 || adds_up)
        step.cadence = SG_EACH;
    else if (step.phase == PHASE_UPDATE || is_step_total(result->tensor))
        step.cadence = SG_LAST;
    else
        step.cadence = result->param && !job->constraints.regather ? SG_FIRST : SG_EACH;
    return append_step(plan, arena_copy(plan->arena, &step, sizeof step));
}

TensorValue *add_move(Plan *plan, TensorValue *from, const Move *move, Phase phase,
                      const char *reason) {
    TensorValue **operands = NEW_ARRAY(plan->arena, TensorValue *, 2);
    operands[0] = from;
    operands[1] = add_value(plan, from->tensor, move->to);
    Step step = {.phase = phase,
                 .inputs = operands,
                 .outputs = operands + 1,
                 .input_count = 1,
                 .output_count = 1,
                 .seconds = move->seconds,
                 .move = move,
                 .reason = reason};
    return add_step(plan, step)->outputs[0];
}

TensorValue *add_copy(Plan *plan, TensorValue *from, Phase phase, sg_cadence cadence,
                      const char *reason) {
    Move *move = NEW(plan->arena, Move);
    *move = (Move){SG_SLICE, from->layout, from->layout,
                   .seconds = copy_seconds(&plan->target->hardware, value_bytes(from))};
    TensorValue *copy = add_move(plan, from, move, phase, reason);
    copy->made_by->cadence = cadence;
    return copy;
}

Steps take_steps(Plan *plan) {
    Steps taken = plan->steps;
    plan->steps = (Steps){NEW_ARRAY(plan->arena, Step *, taken.count), .capacity = taken.count};
    return taken;
}

void name_steps(Plan *plan) {
    Arena *scratch = arena_new();
    int64_t(*counts)[SG_EXCHANGE + 1] = arena_alloc(scratch, plan->tensors.count, sizeof *counts);
    EACH (entry, plan->steps) {
        Step *step = *entry;
        if (!step->move) {
            step->id =
                step->is_rerun ? arena_format(plan->arena, "%s:recompute", step->id) : step->id;
            continue;
        }
        const Tensor *tensor = step->inputs[0]->tensor;
        Text id = {.arena = plan->arena};
        text_add(&id, tensor->name);
        text_char(&id, ':');
        text_add(&id, sg_move_kind_name(step->move->kind));
        if (++counts[tensor->index][step->move->kind] > 1) {
            text_char(&id, '.');
            text_int(&id, counts[tensor->index][step->move->kind]);
        }
        step->id = text_string(&id);
    }
    arena_free(scratch);
}
