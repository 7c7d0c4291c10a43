// Just before a step reads a dropped value, the steps that made it run again, back as far as values
// that were kept or have been made again already. Moves are steps like any other, so this is also
// how FSDP gathers a parameter again. With `h` and the gathered `w` dropped:
//
//     w' = all_gather(w);  h = linear(x, w');  y = relu(h);  ...
//     w" = all_gather(w);  h' = linear(x, w");  h.grad = relu_backward(y.grad, h');  x.grad =
//     h.grad @ w"
#include "schedule/recompute.h"

#include "schedule/steps.h"

typedef struct Recomputer {
    Plan *plan;
    Arena *scratch;
    const bool *drops;
    TensorValue **again; // by the index of a dropped value
    bool *is_put_off;    // likewise: its move has no reader in the forward pass, and was left out
    VEC(TensorValue *) wanted;
} Recomputer;

static bool is_missing(const Recomputer *run, const TensorValue *value) {
    return run->drops[value->index] && !run->again[value->index];
}

static TensorValue *at_hand(const Recomputer *run, TensorValue *value) {
    return run->drops[value->index] ? run->again[value->index] : value;
}

static void run_again(Recomputer *run, Step *maker, Phase phase) {
    Plan *plan = run->plan;
    bool is_first_run = run->is_put_off[maker->outputs[0]->index];
    Step *step = is_first_run ? maker : arena_copy(plan->arena, maker, sizeof *maker);
    TensorValue **operands =
        NEW_ARRAY(plan->arena, TensorValue *, step->input_count + step->output_count);
    for (int i = 0; i < step->input_count; i++)
        operands[i] = at_hand(run, maker->inputs[i]);
    for (int i = 0; i < step->output_count; i++) {
        TensorValue *first = maker->outputs[i];
        TensorValue *value = is_first_run ? first : add_value(plan, first->tensor, first->layout);
        value->param = first->param;
        run->again[first->index] = operands[step->input_count + i] = value;
    }
    step->inputs = operands;
    step->outputs = operands + step->input_count;
    step->phase = phase;
    step->is_rerun = !is_first_run;
    if (step->move && step->is_rerun)
        step->reason = "it was not kept for the backward pass";
    append_step(plan, step);
}

// Depth first, with a stack of its own: a whole pass may be dropped.
static void make_inputs(Recomputer *run, const Step *reader) {
    for (const Step *step = reader; step;) {
        size_t waiting = run->wanted.count;
        for (int i = step->input_count; i--;)
            if (is_missing(run, step->inputs[i]))
                PUSH(run->scratch, run->wanted, step->inputs[i]);
        if (waiting && run->wanted.count == waiting)
            run_again(run, run->wanted.at[waiting - 1]->made_by, reader->phase);
        while (run->wanted.count && !is_missing(run, run->wanted.at[run->wanted.count - 1]))
            run->wanted.count--;
        step = run->wanted.count ? run->wanted.at[run->wanted.count - 1]->made_by : NULL;
    }
}

void recompute_dropped(Plan *plan, const bool *drops) {
    Arena *scratch = arena_new();
    Recomputer run = {plan, scratch, drops, NEW_ARRAY(scratch, TensorValue *, plan->values.count),
                      .is_put_off = NEW_ARRAY(scratch, bool, plan->values.count)};
    bool *is_read = NEW_ARRAY(scratch, bool, plan->values.count);
    EACH (update, plan->updates)
        is_read[update->next->index] = true;
    Steps steps = take_steps(plan);
    for (size_t at = steps.count; at--;) {
        const Step *step = steps.at[at];
        const TensorValue *made = step->outputs[0];
        run.is_put_off[made->index] = step->move && drops[made->index] && !is_read[made->index] &&
                                      made != plan->homes[made->tensor->index];
        for (int i = 0; step->phase == PHASE_FORWARD && i < step->input_count; i++)
            is_read[step->inputs[i]->index] |= !run.is_put_off[made->index];
    }
    EACH (entry, steps) {
        Step *step = *entry;
        if (run.is_put_off[step->outputs[0]->index])
            continue;
        if (step->phase != PHASE_FORWARD) {
            make_inputs(&run, step);
            for (int i = 0; i < step->input_count; i++)
                step->inputs[i] = at_hand(&run, step->inputs[i]);
        }
        append_step(plan, step);
    }
    arena_free(scratch);
}
