// One pass through the steps, which knows for each buffer the last step that reads what it holds.
// A result joins an input's buffer in three cases:
//
// - A view, such as a reshape, always may: it writes nothing.
// - An op whose kernel works in place must. If the input is still needed, it gets a copy.
// - An op that can work in place does so on the way from a state to its next value, and only there,
//   since kernels are promised separate buffers otherwise.
//
// With `updates: {cache: b}`, these steps all use the buffer of `cache`:
//
//     flat = flatten(cache, 0, 1);  a = index_put(flat, [slot], k);  b = unflatten(a, 0, [P, S])
//
// A next value that ends up elsewhere takes its whole buffer into the state's, if the old value is
// dead before that buffer is first written. Otherwise a last step copies it there. All that holds
// for the next value of a parameter too.
//
// With micro-batches, the buffers of inputs and outputs are stacked: each has its own part.
#include "schedule/buffers.h"

#include "schedule/steps.h"

#include <stdint.h>

typedef struct BufferUse {
    Buffer buffer;
    size_t first_write, last_read;
    bool is_delivered; // it holds an output or a next value, and so can take no other
} BufferUse;

typedef struct ValueUse {
    size_t last_read;
    TensorValue *state; // that its bytes may end up in, with no copy on the way
    bool is_delivered;
    const Step *first_reader;
} ValueUse;

typedef struct Assigner {
    Plan *plan;
    ValueUse *uses; // by value index; the copies that are added have none
    size_t value_count;
    size_t now; // counted from 1, in the steps as they were before any copy
} Assigner;

static BufferUse *buffer_of(const TensorValue *value) {
    return (BufferUse *)value->buffer;
}

static ValueUse use_of(const Assigner *assigner, const TensorValue *value) {
    return value->index < assigner->value_count ? assigner->uses[value->index]
                                                : (ValueUse){.last_read = assigner->now};
}

// Without `buffer`, the value gets a new one.
static void put(Assigner *assigner, TensorValue *value, BufferUse *buffer) {
    if (!buffer) {
        buffer = NEW(assigner->plan->arena, BufferUse);
        *buffer = (BufferUse){{.owner = value}, .first_write = assigner->now};
    }
    ValueUse use = use_of(assigner, value);
    size_t busy = use.last_read > assigner->now ? use.last_read : assigner->now;
    value->buffer = &buffer->buffer;
    buffer->last_read = busy > buffer->last_read ? busy : buffer->last_read;
    buffer->is_delivered |= use.is_delivered;
    if (value->is_output && buffer->buffer.owner->made_by)
        buffer->buffer.owner = value;
}

// The input that result `r` is written over, or is a view of; -1 if there is none.
static int linked_input(const Step *step, int r, bool *must) {
    const Rule *rule =
        step->op && step->stage + 1 == step->stage_count ? step->op->call->rule : NULL;
    for (int i = 0; rule && i < rule->input_count; i++)
        if ((*must = rule->ports.at[i].written_by == 1 + r))
            return i;
    *must = false;
    bool can =
        rule && r == 0 && rule->in_place && step->inputs[0]->layout == step->outputs[0]->layout;
    return can || step_is_view(step) ? 0 : -1;
}

static bool is_stacked_output(const Plan *plan, const TensorValue *value) {
    return value->is_output && value->made_by && step_runs(plan, value->made_by) > 1 &&
           !is_step_total(value->tensor);
}

static void find_uses(Assigner *assigner) {
    const Plan *plan = assigner->plan;
    ValueUse *uses = assigner->uses;
    EACH (value, plan->values) {
        uses[(*value)->index].is_delivered = (*value)->is_output;
        if ((*value)->is_output || (!(*value)->made_by && !(*value)->tensor->update))
            uses[(*value)->index].last_read = SIZE_MAX;
    }
    EACH (update, plan->updates)
        if (!is_stacked_output(plan, update->next))
            uses[update->next->index] =
                (ValueUse){SIZE_MAX, plan->homes[update->tensor->index], .is_delivered = true};
    size_t update_start = plan->steps.count + 1;
    for (size_t at = plan->steps.count; at; at--) {
        const Step *step = plan->steps.at[at - 1];
        update_start = step->phase == PHASE_UPDATE ? at : update_start;
        for (int i = 0; i < step->input_count; i++) {
            const Step *maker = step->inputs[i]->made_by;
            ValueUse *use = &uses[step->inputs[i]->index];
            // The next micro-batch reads it too.
            size_t last =
                maker && maker->cadence == SG_FIRST && at < update_start ? update_start : at;
            use->last_read = last > use->last_read ? last : use->last_read;
            use->first_reader = step;
        }
        for (int r = 0; r < step->output_count; r++) {
            bool must;
            TensorValue *state = uses[step->outputs[r]->index].state;
            int link = state ? linked_input(step, r, &must) : -1;
            if (link >= 0 && !uses[step->inputs[link]->index].is_delivered)
                uses[step->inputs[link]->index].state = state;
        }
    }
}

static bool may_overwrite(const Assigner *assigner, const TensorValue *old,
                          const TensorValue *result) {
    const TensorValue *owner = old->buffer->owner;
    return buffer_of(old)->last_read <= assigner->now &&
           (owner->made_by || owner == use_of(assigner, result).state);
}

static TensorValue *copy_aside(Assigner *assigner, TensorValue *value, const Step *writer) {
    TensorValue *copy = add_copy(assigner->plan, value, writer->phase, writer->cadence,
                                 "an op writes over it in place");
    put(assigner, copy, NULL);
    return copy;
}

// The kernel finds `old` in its result. That is input `link`, unless it is -1.
static void start_from(Assigner *assigner, Step *step, TensorValue *result, TensorValue *old,
                       int link) {
    if (!may_overwrite(assigner, old, result))
        old = copy_aside(assigner, old, step);
    for (int i = 0; i < step->input_count; i++)
        if (i == link)
            step->inputs[i] = old;
        else if (step->inputs[i]->buffer == old->buffer)
            step->inputs[i] = copy_aside(assigner, step->inputs[i], step);
    put(assigner, result, buffer_of(old));
}

static bool is_read_once(const Step *step, const Buffer *buffer) {
    int reads = 0;
    for (int i = 0; i < step->input_count; i++)
        reads += step->inputs[i]->buffer == buffer;
    return reads == 1;
}

static void place_result(Assigner *assigner, Step *step, int r) {
    TensorValue *result = step->outputs[r];
    ValueUse use = use_of(assigner, result);
    bool must;
    int link = linked_input(step, r, &must);
    TensorValue *input = link < 0 ? NULL : step->inputs[link];
    // A custom kernel may write only part of a state, whatever its rule says.
    bool may_be_partial = use.state && step->op && step->op->call->rule->is_custom &&
                          use.state->tensor->update == result->tensor;
    if (must || may_be_partial) {
        start_from(assigner, step, result, input ? input : use.state, link);
        return;
    }
    bool joins = false;
    if (input && step_is_view(step)) {
        const TensorValue *owner = input->buffer->owner;
        joins = !use.is_delivered ||
                (!buffer_of(input)->is_delivered && (owner->made_by || owner == use.state));
    } else if (input) {
        joins = input->buffer->owner == use.state && may_overwrite(assigner, input, result) &&
                is_read_once(step, input->buffer);
    }
    put(assigner, result, joins ? buffer_of(input) : NULL);
}

// A mean is taken of all its terms at once, so each is put by.
static void keep_terms(Assigner *assigner, Step *average) {
    TensorValue *terms = average->inputs[0] = add_copy(
        assigner->plan, average->inputs[0], average->phase, SG_EACH, "it is kept for the mean");
    put(assigner, terms, NULL);
    terms->buffer->is_stacked = assigner->plan->graph->microbatches > 1;
}

// Brings the next values of the model's own state, or those that the optimizer gives, to their
// place.
static void finish_updates(Plan *plan, bool of_optimizer) {
    EACH (update, plan->updates) {
        const TensorValue *state = plan->homes[update->tensor->index];
        if (update->next->tensor->of_optimizer != of_optimizer)
            continue;
        BufferUse *own = buffer_of(state), *next = buffer_of(update->next);
        if (next == own)
            continue;
        if (own->last_read < next->first_write && !is_stacked_output(plan, update->next)) {
            next->buffer.owner = state;
            continue;
        }
        update->next =
            add_copy(plan, update->next, plan->steps.at[plan->steps.count - 1]->phase,
                     update->next->made_by->cadence, "the state's old value was still needed");
        update->next->buffer = &own->buffer;
    }
}

void assign_buffers(Plan *plan) {
    Arena *scratch = arena_new();
    Assigner assigner = {plan, NEW_ARRAY(scratch, ValueUse, plan->values.count), plan->values.count,
                         .now = 0};
    find_uses(&assigner);
    EACH (value, plan->values) {
        if ((*value)->made_by)
            continue;
        const Step *reader = assigner.uses[(*value)->index].first_reader;
        put(&assigner, *value, NULL);
        (*value)->buffer->is_stacked = plan->graph->microbatches > 1 &&
                                       (*value)->tensor->role == SG_INPUT &&
                                       !(reader && reader->phase == PHASE_UPDATE);
    }
    Steps steps = take_steps(plan);
    for (int of_optimizer = 0; of_optimizer < 2; of_optimizer++) {
        while (assigner.now < steps.count &&
               (steps.at[assigner.now]->phase == PHASE_UPDATE) == of_optimizer) {
            Step *step = steps.at[assigner.now++];
            if (step->op && step->op->call->rule->kind == SG_AVERAGE)
                keep_terms(&assigner, step);
            for (int r = 0; r < step->output_count; r++) {
                place_result(&assigner, step, r);
                step->outputs[r]->buffer->is_stacked |= is_stacked_output(plan, step->outputs[r]);
            }
            append_step(plan, step);
        }
        finish_updates(plan, of_optimizer);
    }
    arena_free(scratch);
}
