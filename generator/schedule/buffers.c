// One pass through the steps, which knows for each buffer the last step that reads what it holds.
// A result joins an input's buffer in four cases:
//
// - An all-reduce does if nothing else needs its input.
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
    int program;       // that first writes it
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
    int program;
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
        *buffer = (BufferUse){
            {.owner = value}, .first_write = assigner->now, .program = assigner->program};
    }
    ValueUse use = use_of(assigner, value);
    size_t busy = use.last_read > assigner->now ? use.last_read : assigner->now;
    value->buffer = &buffer->buffer;
    buffer->last_read = busy > buffer->last_read ? busy : buffer->last_read;
    buffer->is_delivered |= use.is_delivered;
    if (value->is_output && buffer->buffer.owner->made_by)
        buffer->buffer.owner = value;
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
        if ((*value)->made_by ? (*value)->is_output : !(*value)->tensor->update)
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

// A pipeline's programs run in another order than they are listed in, but for the last.
static bool is_in_order(const Assigner *assigner, const BufferUse *buffer) {
    const Plan *plan = assigner->plan;
    return !plan->timetable.stage_count || buffer->program == assigner->program ||
           plan->programs.at[assigner->program].phase == SG_UPDATE;
}

static bool may_overwrite(const Assigner *assigner, const TensorValue *old,
                          const TensorValue *result) {
    const TensorValue *owner = old->buffer->owner;
    return buffer_of(old)->last_read <= assigner->now &&
           (owner->made_by ? is_in_order(assigner, buffer_of(old))
                           : owner == use_of(assigner, result).state);
}

static TensorValue *copy_aside(Assigner *assigner, TensorValue *value, const Step *writer) {
    TensorValue *copy = add_copy(assigner->plan, value, writer, "an op writes over it in place");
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
    if (input && step_keeps_bytes(step)) {
        const TensorValue *owner = input->buffer->owner;
        joins = !use.is_delivered || (!step->move && !buffer_of(input)->is_delivered &&
                                      (owner->made_by || owner == use.state));
        // More ranks have the buffer than the result, so nothing that follows may take it over.
        if (joins && step->move && owner->made_by)
            *buffer_of(input) = (BufferUse){*input->buffer, 0, SIZE_MAX, .is_delivered = true};
    } else if (input) {
        joins = input->buffer->owner == use.state && may_overwrite(assigner, input, result) &&
                is_read_once(step, input->buffer);
    } else if (step->move && step->move->kind == SG_ALL_REDUCE && !use.state) {
        input = step->inputs[0];
        joins = may_overwrite(assigner, input, result) && !input->buffer->is_stacked;
        const Steps *done = &assigner->plan->steps;
        for (size_t at = done->count, in_bucket = step->joins; joins && in_bucket;
             in_bucket = done->at[at]->joins)
            joins = done->at[--at]->inputs[0]->buffer != input->buffer;
    }
    put(assigner, result, joins ? buffer_of(input) : NULL);
}

// A mean is taken of all its terms at once, so each is put by: where it is made, if nothing else
// has a claim on that buffer.
static void keep_terms(Assigner *assigner, Step *average) {
    TensorValue *terms = average->inputs[0];
    const Step *maker = terms->made_by;
    if (!maker || maker->cadence != SG_EACH || terms->buffer->owner != terms ||
        buffer_of(terms)->is_delivered || use_of(assigner, terms).state) {
        Step each = *average;
        each.cadence = SG_EACH;
        terms = average->inputs[0] =
            add_copy(assigner->plan, terms, &each, "it is kept for the mean");
        put(assigner, terms, NULL);
    }
    buffer_of(terms)->last_read = SIZE_MAX;
    buffer_of(terms)->is_delivered = true;
    terms->buffer->is_stacked = assigner->plan->graph->microbatches > 1;
}

// At the end of a program, brings to their place the next values that it is time for.
static void finish_updates(const Assigner *assigner, const Step *last) {
    Plan *plan = assigner->plan;
    EACH (update, plan->updates) {
        const TensorValue *state = plan->homes[update->tensor->index];
        BufferUse *own = buffer_of(state), *next = buffer_of(update->next);
        if (!next || next->buffer.owner == state || own->last_read > assigner->now)
            continue;
        bool may_be_read_later = plan->timetable.stage_count && last->phase != PHASE_UPDATE;
        if (own->last_read < next->first_write && !is_stacked_output(plan, update->next) &&
            !may_be_read_later) {
            next->buffer.owner = state;
            continue;
        }
        Step beside = *last;
        beside.cadence = update->next->made_by->cadence;
        update->next =
            add_copy(plan, update->next, &beside, "the state's old value was still needed");
        update->next->buffer = &own->buffer;
    }
}

void assign_buffers(Plan *plan) {
    Arena *scratch = arena_scratch(plan->arena);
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
    while (assigner.now < steps.count) {
        Step *step = steps.at[assigner.now++];
        assigner.program = step->program;
        if (step->op && step->op->call->rule->kind == SG_AVERAGE)
            keep_terms(&assigner, step);
        for (int r = 0; r < step->output_count; r++) {
            place_result(&assigner, step, r);
            step->outputs[r]->buffer->is_stacked |= is_stacked_output(plan, step->outputs[r]);
        }
        append_step(plan, step);
        if (ends_program(steps, assigner.now - 1))
            finish_updates(&assigner, step);
    }
    EACH (entry, plan->steps)
        for (int i = 0; i < (*entry)->input_count + (*entry)->output_count; i++)
            step_operand(*entry, i)->buffer->last_use = (*entry)->index;
    arena_free(scratch);
}
