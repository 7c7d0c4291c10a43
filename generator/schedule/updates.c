#include "schedule/updates.h"

#include "schedule/memory.h"

static TensorValue *duplicate(StepWriter *writer, TensorValue *copy, Phase phase,
                              const char *reason) {
    Move move = {.kind = SG_SLICE, .from = copy->layout, .to = copy->layout};
    return add_move(writer, copy, arena_copy(writer->arena, &move, sizeof move), phase, reason);
}

// Whether the step that makes the value may write it over the state.
static bool can_overwrite(const TensorValue *value, const TensorValue *state, size_t last_read) {
    const Step *step = value->made_by;
    if (value->overwrites || last_read > step->index)
        return false;
    bool in_place = step->op && step->op->call->rule->in_place && step->outputs[0] == value;
    for (int i = in_place ? 1 : 0; i < step->input_count; i++)
        if (step->inputs[i] == state)
            return false;
    return true;
}

void write_updates(StepWriter *writer, Updates updates, Phase phase) {
    if (!updates.count)
        return;
    Plan *plan = writer->plan;
    EACH (update, updates)
        if (!update->value->made_by)
            update->value =
                duplicate(writer, update->value, phase, "a state's next value is kept aside");
    Arena *scratch = arena_new();
    const size_t *last_reads = find_last_reads(scratch, plan);
    EACH (update, updates) {
        const TensorValue *state = plan->homes[update->state->index];
        TensorValue *value = update->value;
        if (!can_overwrite(value, state, last_reads[state->index]))
            value = duplicate(writer, value, phase, "the state's old value was still needed");
        value->overwrites = state;
    }
    arena_free(scratch);
}
