#include "schedule/check.h"

// Whether `step` writes a buffer that `move`, still under way, reads or writes, or reads its
// result.
static bool disturbs(const Step *step, const Step *move) {
    for (int i = 0; i < step->input_count; i++)
        if (step->inputs[i]->buffer == move->outputs[0]->buffer)
            return true;
    for (int i = 0; i < step->output_count && !step_keeps_bytes(step); i++)
        if (step->outputs[i]->buffer == move->inputs[0]->buffer ||
            step->outputs[i]->buffer == move->outputs[0]->buffer)
            return true;
    return false;
}

// `writers` has, by the owner of each buffer, the last step that changed its bytes, plus 1.
static const char *check_step(const Plan *plan, const Step *step, size_t *writers) {
    for (int i = 0; i < step->input_count; i++) {
        const TensorValue *input = step->inputs[i];
        size_t made = input->made_by ? input->made_by->index + 1 : 0;
        if (made > step->index || (made && plan->steps.at[made - 1] != input->made_by))
            return "reads a value that is not yet made";
        if (input->buffer && writers[input->buffer->owner->index] > made)
            return "reads a value that has been written over";
        sg_cadence cadence = made ? input->made_by->cadence : SG_FIRST;
        if (cadence != step->cadence && cadence != SG_FIRST && step->cadence != SG_LAST)
            return "reads a value that its micro-batch does not make";
    }
    if (step->move &&
        (step->move->from != step->inputs[0]->layout || step->move->to != step->outputs[0]->layout))
        return "moves between other layouts than its values have";
    for (int i = 0; i < step->output_count; i++) {
        const TensorValue *output = step->outputs[i];
        if (output->made_by != step)
            return "makes a value that another step makes too";
        if (output->buffer &&
            (!step_keeps_bytes(step) || output->buffer != step->inputs[0]->buffer))
            writers[output->buffer->owner->index] = step->index + 1;
    }
    const Step *before = step->index ? plan->steps.at[step->index - 1] : NULL;
    if (step->joins && (!before || !before->move || before->move->kind != step->move->kind ||
                        before->cadence != step->cadence ||
                        (step->outputs[0]->buffer && before->lag != step->lag + 1)))
        return "joins a move that is unlike it";
    if (step->index + (size_t)step->lag >= plan->steps.count)
        return "lags past the last step";
    for (int i = 1; i <= step->lag; i++)
        if (disturbs(plan->steps.at[step->index + (size_t)i], step))
            return "is still under way when its buffers are needed";
    return NULL;
}

// With each rank's turns in order, a pass must come after all that it reads, and a transfer's
// deadline no later than its readers.
static const char *check_turns(const Plan *plan) {
    size_t count = (size_t)plan->graph->microbatches;
    int *turn_of = NEW_ARRAY(plan->arena, int, plan->programs.count *count);
    for (size_t i = 0; i < plan->turns.count; i++)
        turn_of[(size_t)plan->turns.at[i].row.program * count +
                (size_t)plan->turns.at[i].row.microbatch] = (int)i;
    EACH (entry, plan->steps)
        for (int i = 0; i < (*entry)->input_count; i++) {
            const Step *step = *entry, *maker = step->inputs[i]->made_by;
            if (!maker || maker->program == step->program || step->phase == PHASE_UPDATE)
                continue;
            const sg_program *from = &plan->programs.at[maker->program];
            for (size_t m = 0; m < count; m++) {
                int made = turn_of[(size_t)maker->program * count + m],
                    read = turn_of[(size_t)step->program * count + m];
                if (from->peer != plan->programs.at[step->program].owner || made >= read ||
                    plan->turns.at[made].row.received_by > read)
                    return arena_format(
                        plan->arena,
                        "the turn of `%s` comes before its input's, or on another rank",
                        step->outputs[0]->tensor->name);
            }
        }
    return NULL;
}

const char *plan_check(const Plan *plan) {
    size_t *writers = NEW_ARRAY(plan->arena, size_t, plan->values.count);
    for (size_t i = 0; i < plan->steps.count; i++) {
        const Step *step = plan->steps.at[i];
        const char *fault = step->index == i ? check_step(plan, step, writers) : "is misnumbered";
        if (fault)
            return arena_format(plan->arena, "step %zu, for `%s`, %s", i,
                                step->outputs[0]->tensor->name, fault);
    }
    EACH (value, plan->values) {
        const Step *maker = (*value)->made_by;
        if ((*value)->is_output && maker && (*value)->buffer &&
            writers[(*value)->buffer->owner->index] > maker->index + 1)
            return arena_format(plan->arena, "the output `%s` is written over",
                                (*value)->tensor->name);
    }
    return plan->turns.count ? check_turns(plan) : NULL;
}

static void dump_values(Text *out, TensorValue *const *values, int count) {
    for (int i = 0; i < count; i++) {
        const TensorValue *value = values[i];
        text_format(out, "%s%%%zu %s %s", i ? ", " : "", value->index, value->tensor->name,
                    layout_text(out->arena, value->layout));
        if (value->buffer && value->buffer->owner != value)
            text_format(out, " in %%%zu", value->buffer->owner->index);
    }
}

void plan_dump_steps(Text *out, const Plan *plan) {
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        dump_values(out, step->outputs, step->output_count);
        text_format(out, " = %s(",
                    step->op ? step->op->call->op_name : sg_move_kind_name(step->move->kind));
        dump_values(out, step->inputs, step->input_count);
        static const char *const cadences[] = {"", " first", " last"};
        text_format(out, ")%s%s%s", cadences[step->cadence], step->is_rerun ? " again" : "",
                    step->joins ? " joins" : "");
        text_format(out, step->lag ? " lag %d\n" : "\n", step->lag);
    }
}
