// Keeping a value, gathering it again and recomputing it are one choice: which steps of the forward
// pass run a second time. Each that does costs its time. Each value that they or the backward pass
// read, and that is not made again, costs its bytes at the price. The cheapest choice is a minimum
// cut, with the steps that run again on the source's side:
//
//     backward pass -> value --bytes--> its maker -> the maker's inputs ...
//                                           `--time--> sink
//
// In `y = silu(a) * b`, whose gradients read a, b, silu(a) and y, it is cheap to keep a and b
// alone.
//
// All that is made again for a layer is in memory at once, so dropping everything would gain
// nothing. The pass is therefore cut into segments, and no op is run again for what it hands to a
// later one. A segment is a layer or, of n steps outside any, the square root of n.
#include "schedule/drops.h"

#include "base/min_cut.h"
#include "base/numbers.h"
#include "ir/framework.h"

#include <math.h>

static const int64_t MOST_CAPACITY = INT64_C(1) << 40;

static const Scope *layer_of(const Step *step) {
    return step->outputs[0]->tensor->scope->layer;
}

static size_t count_forward(const Plan *plan) {
    size_t count = 0;
    while (count < plan->steps.count && plan->steps.at[count]->phase == PHASE_FORWARD)
        count++;
    return count;
}

static bool is_gathered_again(const Plan *plan, const Step *step, const TensorValue *value,
                              const bool *drops) {
    const Job *job = plan->job;
    bool is_of_dropped = drops[step->inputs[0]->index];
    if (!job_is_eager(job))
        return step->move || is_of_dropped || value->tensor->is_dropped;
    // FSDP keeps what is outside the layers, and autograd a cast of a parameter.
    if (!step->move)
        return value->tensor->is_dropped ||
               (is_of_dropped && value->tensor->dtype == value->param->dtype);
    return value->param->scope->layer &&
           job->framework->fsdp_axes(job, plan->homes[value->param->index]->layout);
}

// `drops` may have some already.
static void drop_as_asked(Arena *arena, const Plan *plan, size_t forward, bool converts_again,
                          bool *drops) {
    bool regathers = plan->job->constraints.regather;
    for (size_t at = 0; at < forward; at++) {
        const Step *step = plan->steps.at[at];
        for (int i = 0; i < step->output_count; i++) {
            const TensorValue *value = step->outputs[i];
            drops[value->index] |=
                !value->is_output &&
                (value->param ? regathers && is_gathered_again(plan, step, value, drops)
                              : value->tensor->is_dropped);
        }
    }
    // A gather that feeds a dropped op is a part of it.
    bool *feeds_dropped = NEW_ARRAY(arena, bool, plan->values.count);
    for (size_t at = forward; at--;) {
        const Step *step = plan->steps.at[at];
        const TensorValue *value = step->outputs[0];
        if (step->move && (converts_again || feeds_dropped[value->index]) && !value->param &&
            !value->is_output)
            drops[value->index] |= value_bytes(value) > value_bytes(step->inputs[0]);
        for (int i = 0; drops[value->index] && i < step->input_count; i++)
            feeds_dropped[step->inputs[i]->index] = true;
    }
}

// By Tensor.index: those that a later segment reads, and those of the last, which are needed at
// once.
static const bool *find_handed_on(Arena *arena, const Plan *plan, size_t forward) {
    size_t loose = 0, segment = 0, length = 0;
    for (size_t at = 0; at < forward; at++)
        loose += plan->steps.at[at]->op && !layer_of(plan->steps.at[at]);
    size_t *segments = NEW_ARRAY(arena, size_t, plan->tensors.count);
    bool *is_handed_on = NEW_ARRAY(arena, bool, plan->tensors.count);
    const Scope *layer = NULL;
    for (size_t at = 0; at < forward; at++) {
        const Step *step = plan->steps.at[at];
        if (!step->op)
            continue;
        if (layer_of(step) != layer || (!layer && length * length >= loose && length > 1)) {
            segment++;
            length = 0;
        }
        layer = layer_of(step);
        length++;
        for (int i = 0; i < step->input_count; i++) {
            size_t input = step->inputs[i]->tensor->index;
            is_handed_on[input] |= segments[input] != segment;
        }
        for (int i = 0; i < step->output_count; i++)
            segments[step->outputs[i]->tensor->index] = segment;
    }
    for (size_t i = 0; i < plan->tensors.count; i++)
        is_handed_on[i] |= segments[i] == segment;
    return is_handed_on;
}

static void drop_if_cheaper(Arena *arena, const Plan *plan, size_t forward, const double *prices,
                            bool *drops) {
    const bool *is_handed_on = find_handed_on(arena, plan, forward);
    int first_step = CUT_FIRST_NODE + (int)plan->values.count;
    Network network = network_new(arena, first_step + (int)forward);
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        int node = step->index < forward ? first_step + (int)step->index : CUT_SOURCE;
        for (int i = 0; i < step->input_count; i++)
            if (step->inputs[i]->made_by && step->inputs[i]->made_by->index < forward)
                network_add(&network, node, CUT_FIRST_NODE + (int)step->inputs[i]->index,
                            UNCUTTABLE);
        if (node == CUT_SOURCE)
            continue;
        double price = prices[layer_number(step->outputs[0]->tensor)];
        double worth = price > 0 ? ceil(step->seconds * step_runs(plan, step) / price) : INFINITY;
        network_add(&network, node, CUT_SINK, (int64_t)fmin(worth, (double)MOST_CAPACITY));
        for (int i = 0; i < step->output_count; i++) {
            const TensorValue *value = step->outputs[i];
            bool is_held = value->is_output || (value->param && !plan->job->constraints.regather);
            bool may_drop =
                drops[value->index] || step->move ||
                (plan->job->constraints.may_recompute && !is_handed_on[value->tensor->index]);
            if (!is_held)
                network_add(
                    &network, CUT_FIRST_NODE + (int)value->index, may_drop ? node : CUT_SINK,
                    drops[value->index] ? UNCUTTABLE : min_of(value_bytes(value), MOST_CAPACITY));
        }
    }
    const bool *runs_again = network_cut(&network) + first_step;
    for (size_t at = 0; at < forward; at++) {
        const Step *step = plan->steps.at[at];
        for (int i = 0; runs_again[at] && i < step->output_count; i++)
            drops[step->outputs[i]->index] |= !step->outputs[i]->is_output;
    }
}

// Drops all that a layer does not hand on, in each layer where that is worth its price.
static void drop_whole_layers(Arena *arena, const Plan *plan, size_t forward, const double *prices,
                              bool *drops) {
    const bool *is_handed_on = find_handed_on(arena, plan, forward);
    bool *all = arena_copy(arena, drops, plan->values.count * sizeof *drops);
    EACH (entry, plan->values) {
        const TensorValue *value = *entry;
        all[value->index] |= value->made_by && value->made_by->index < forward &&
                             value->tensor->scope->layer && !value->is_output && !value->param &&
                             !is_handed_on[value->tensor->index];
    }
    drop_as_asked(arena, plan, forward, false, all);
    const DropCost *before = cost_of_drops(arena, plan, drops),
                   *after = cost_of_drops(arena, plan, all);
    EACH (value, plan->values) {
        size_t layer = layer_number((*value)->tensor);
        if (after[layer].seconds - before[layer].seconds <
            prices[layer] * (before[layer].kept_bytes - after[layer].kept_bytes))
            drops[(*value)->index] = all[(*value)->index];
    }
}

const bool *choose_drops(Arena *arena, const Plan *plan, Thrift thrift) {
    bool *drops = NEW_ARRAY(arena, bool, plan->values.count);
    size_t forward = count_forward(plan);
    drop_as_asked(arena, plan, forward, thrift.converts_again, drops);
    if (thrift.prices && !job_is_eager(plan->job))
        drop_if_cheaper(arena, plan, forward, thrift.prices, drops);
    else if (thrift.prices && plan->job->constraints.may_recompute)
        drop_whole_layers(arena, plan, forward, thrift.prices, drops);
    return drops;
}

const DropCost *cost_of_drops(Arena *arena, const Plan *plan, const bool *drops) {
    DropCost *costs = NEW_ARRAY(arena, DropCost, plan->graph->scopes.list.count + 1);
    bool *is_needed = NEW_ARRAY(arena, bool, plan->values.count);
    for (size_t at = plan->steps.count; at--;) {
        const Step *step = plan->steps.at[at];
        DropCost *cost = &costs[layer_number(step->outputs[0]->tensor)];
        bool runs_later = step->phase != PHASE_FORWARD;
        for (int i = 0; step->phase == PHASE_FORWARD && i < step->output_count; i++) {
            const TensorValue *value = step->outputs[i];
            bool is_kept = !drops[value->index] && !step_is_view(step);
            runs_later |= is_needed[value->index] && !is_kept;
            cost->kept_bytes += is_needed[value->index] && is_kept ? (double)value_bytes(value) : 0;
        }
        if (runs_later && step->phase == PHASE_FORWARD)
            cost->seconds += step->seconds * step_runs(plan, step);
        for (int i = 0; runs_later && i < step->input_count; i++)
            is_needed[step->inputs[i]->index] = true;
    }
    return costs;
}
