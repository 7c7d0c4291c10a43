#include "schedule/steps.h"

#include "base/numbers.h"

TensorValue *add_value(StepWriter *writer, const Tensor *tensor, const Layout *layout) {
    TensorValue *copy = NEW(writer->arena, TensorValue);
    *copy = (TensorValue){.tensor = tensor, .layout = layout, .index = writer->plan->copies.count};
    PUSH(writer->arena, writer->plan->copies, copy);
    return copy;
}

Step *add_step(StepWriter *writer, const Step *step) {
    Plan *plan = writer->plan;
    Step *added = arena_copy(writer->arena, step, sizeof *step);
    added->index = plan->steps.count;
    for (int i = 0; i < step->output_count; i++)
        step->outputs[i]->made_by = added;
    PUSH(writer->arena, plan->steps, added);
    Totals *totals = &plan->totals;
    totals->seconds += step->seconds;
    totals->matmul_flops = saturating_add(totals->matmul_flops, step->matmul_flops);
    totals->comm_bytes = saturating_add(totals->comm_bytes, step->move ? step->move->bytes : 0);
    return added;
}

static const char *move_id(StepWriter *writer, const Tensor *tensor, sg_move_kind kind) {
    size_t key[] = {tensor->index, kind};
    int64_t **count = (int64_t **)map_slot(writer->arena, &writer->move_counts, key, sizeof key);
    *count = *count ? *count : NEW(writer->arena, int64_t);
    Text id = {.arena = writer->arena};
    text_add(&id, tensor->name);
    text_char(&id, ':');
    text_add(&id, sg_move_kind_name(kind));
    if (++**count > 1) {
        text_char(&id, '.');
        text_int(&id, **count);
    }
    return text_string(&id);
}

TensorValue *add_move(StepWriter *writer, TensorValue *from, const Move *move, Phase phase,
                      const char *reason) {
    TensorValue **copies = NEW_ARRAY(writer->arena, TensorValue *, 2);
    copies[0] = from;
    copies[1] = add_value(writer, from->tensor, move->to);
    add_step(writer, &(Step){.id = move_id(writer, from->tensor, move->kind),
                             .phase = phase,
                             .inputs = copies,
                             .outputs = copies + 1,
                             .input_count = 1,
                             .output_count = 1,
                             .seconds = move->seconds,
                             .move = move,
                             .reason = reason});
    return copies[1];
}
