#include "schedule/steps.h"

TensorValue *add_value(Plan *plan, const Tensor *tensor, const Layout *layout) {
    TensorValue *value = NEW(plan->arena, TensorValue);
    *value = (TensorValue){.tensor = tensor, .layout = layout, .index = plan->values.count};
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

TensorValue *add_move(Plan *plan, TensorValue *from, const Move *move, Phase phase,
                      const char *reason) {
    TensorValue **operands = NEW_ARRAY(plan->arena, TensorValue *, 2);
    operands[0] = from;
    operands[1] = add_value(plan, from->tensor, move->to);
    Step *step = NEW(plan->arena, Step);
    *step = (Step){.phase = phase,
                   .inputs = operands,
                   .outputs = operands + 1,
                   .input_count = 1,
                   .output_count = 1,
                   .seconds = move->seconds,
                   .move = move,
                   .reason = reason};
    return append_step(plan, step)->outputs[0];
}

TensorValue *add_copy(Plan *plan, TensorValue *from, Phase phase, const char *reason) {
    Move *copy = NEW(plan->arena, Move);
    *copy = (Move){SG_SLICE, from->layout, from->layout,
                   .seconds = copy_seconds(&plan->target->hardware, value_bytes(from))};
    return add_move(plan, from, copy, phase, reason);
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
        if (!step->move)
            continue;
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
