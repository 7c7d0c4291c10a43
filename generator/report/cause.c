#include "report/cause.h"

#include "base/numbers.h"

bool copy_is_pinned(const Plan *plan, const TensorValue *copy, int axis) {
    const Pin *pin = copy->tensor->pin;
    return pin && has_bit(pin->fixed, axis) && plan->homes[copy->tensor->index] == copy;
}

static bool is_whole(const TensorValue *copy, int axis) {
    return !has_bit(layout_used_axes(copy->layout), axis);
}

// An op follows its operands that are not replicated, if it has any. A step that splits what was
// whole does so for its readers' sake, so nothing before it is the cause.
static bool hands_on(const Step *step, const TensorValue *input, const TensorValue *output,
                     int axis) {
    if (!is_whole(input, axis))
        return true;
    for (int i = 0; i < step->input_count; i++)
        if (!is_whole(step->inputs[i], axis))
            return false;
    return is_whole(output, axis);
}

// Searches breadth first, against the flow of data. `next[copy]` leads back to `last`.
static const TensorValue *find_start(Arena *arena, const Plan *plan, const TensorValue *last,
                                     int axis, const TensorValue **next) {
    Chain queue = {0};
    const TensorValue *unpinned = NULL;
    PUSH(arena, queue, last);
    for (size_t at = 0; at < queue.count; at++) {
        const TensorValue *copy = queue.at[at];
        if (copy_is_pinned(plan, copy, axis))
            return copy;
        bool has_cause = false;
        for (int i = 0; copy->made_by && i < copy->made_by->input_count; i++) {
            const TensorValue *input = copy->made_by->inputs[i];
            if (!hands_on(copy->made_by, input, copy, axis))
                continue;
            has_cause = true;
            if (!next[input->index]) {
                next[input->index] = copy;
                PUSH(arena, queue, input);
            }
        }
        if (!has_cause && !unpinned)
            unpinned = copy;
    }
    return unpinned;
}

static bool only_passes_by(const TensorValue *copy, int axis) {
    const Move *move = copy->made_by->move;
    return move && placement_equal(&move->from->at[axis], &move->to->at[axis]);
}

Chain chain_of_cause(Arena *arena, const Plan *plan, const TensorValue *last, int axis) {
    const TensorValue **next = NEW_ARRAY(arena, const TensorValue *, plan->values.count);
    Chain chain = {0};
    const TensorValue *start = find_start(arena, plan, last, axis, next);
    for (const TensorValue *copy = start; copy; copy = next[copy->index])
        if (copy == start || !only_passes_by(copy, axis))
            PUSH(arena, chain, copy);
    return chain;
}

const Step *step_served(const Plan *plan, const Step *move) {
    const TensorValue *moved = move->outputs[0];
    for (size_t index = move->index + 1; index < plan->steps.count; index++) {
        const Step *step = plan->steps.at[index];
        for (int i = 0; i < step->input_count; i++) {
            if (step->inputs[i] == moved && step->op)
                return step;
            if (step->inputs[i] == moved)
                moved = step->outputs[0];
        }
    }
    return NULL;
}
