#include "verify/unsharded.h"

#include "lower/lower.h"
#include "verify/element.h"
#include "verify/rounding.h"
#include "verify/tolerance.h"

#include <math.h>
#include <string.h>

// How one style of values fared.
typedef struct Attempt {
    const Op *refused;
    const char *reason;
    const Tensor *vacuous;
    int64_t faults; // NaNs in the outputs; more than any count of them when it is of no use
} Attempt;

static const char *run_op(const Trial *trial, const Op *op) {
    const Rule *rule = op->call->rule;
    sg_operand *operands =
        NEW_ARRAY(trial->arena, sg_operand, rule->input_count + rule->result_count);
    for (int i = 0; i < rule->input_count + rule->result_count; i++)
        operands[i] = trial_whole(trial, op->operands[i])->value;
    sg_call call = {.op = op->call->op_name,
                    .name = op_id(op),
                    .inputs = operands,
                    .outputs = operands + rule->input_count,
                    .args = op->call->args,
                    .input_count = rule->input_count,
                    .output_count = rule->result_count,
                    .arg_count = op->call->arg_count,
                    .stage_count = 1,
                    .adjustments = rule->adjustments,
                    .first_summand = true,
                    .seed = trial_seed(trial, op),
                    .sizes = trial->sizes};
    return reference_run(trial->interpreter, op->call, &call);
}

// By the definition: the sum of all its terms so far.
static void add_up(const Trial *trial, const Op *op) {
    const sg_operand *total = &trial_whole(trial, op->results.at[0])->value;
    double *sums = total->data;
    bool is_mean = op->call->rule->kind == SG_AVERAGE;
    Trial before = trial_at(trial, trial->microbatch - 1);
    const double *earlier = trial_whole(&before, op->results.at[0])->value.data;
    for (int64_t at = 0; at < element_count(total); at++)
        sums[at] = is_mean ? (earlier[at] * trial->microbatch + sums[at]) / (trial->microbatch + 1)
                           : earlier[at] + sums[at];
}

static void round_whole(const Trial *trial, const Tensor *tensor, sg_dtype dtype) {
    const sg_operand *value = &trial_whole(trial, tensor)->value;
    double *elements = value->data;
    for (int64_t at = 0; holds_reals(value) && dtype != SG_F64 && at < element_count(value); at++)
        elements[at] = rounded(elements[at], dtype == OWN_TYPES ? tensor->dtype : dtype);
}

// Gives the states, and with `all` the parameters, of `to` their next values in `from`.
static void carry_over(const Trial *from, const Trial *to, bool all) {
    EACH (entry, from->plan->graph->tensors) {
        const Tensor *tensor = *entry, *next = tensor->update ? tensor->update : tensor;
        const sg_operand *state = &trial_whole(to, tensor)->value;
        if ((tensor->role == SG_STATE || tensor->update) && (all || !next->of_optimizer))
            memmove(state->data, trial_whole(from, next)->value.data, operand_bytes(state));
    }
}

// Rounds each result to `dtype`. In f64 it stops at the first op that refuses its values; in
// another type, an index that rounding puts out of range is one more error.
static Attempt run_step(Trial *trial, sg_dtype dtype) {
    const Graph *graph = trial->plan->graph;
    EACH_MICROBATCH (each, trial) {
        Trial before = trial_at(trial, each.microbatch - 1);
        if (each.microbatch)
            carry_over(&before, &each, false);
        EACH (entry, graph->ops) {
            const Op *op = *entry;
            if (op->phase == PHASE_UPDATE && each.microbatch + 1 < graph->microbatches)
                break;
            progress_show(trial->progress, "unsharded run",
                          (size_t)each.microbatch * graph->ops.count + op->index,
                          (size_t)graph->microbatches * graph->ops.count);
            const char *reason = run_op(&each, op);
            if (reason && dtype == SG_F64)
                return (Attempt){op, reason, .faults = INT64_MAX};
            if (each.microbatch && op->call->rule->kind >= SG_ACCUMULATE)
                add_up(&each, op);
            EACH (result, op->results)
                round_whole(&each, *result, dtype);
        }
    }
    return (Attempt){0};
}

static void inspect_output(const Trial *trial, const Tensor *tensor, Attempt *attempt) {
    const sg_operand *value = &trial_whole(trial, tensor)->value;
    bool has_finite =
        !value->numel || !tensor->producer || !tensor->producer->call->rule->input_count;
    for (int64_t at = 0; at < element_count(value); at++) {
        attempt->faults += isnan(element_real(value, at)) != 0;
        has_finite |= isfinite(element_real(value, at)) != 0;
    }
    if (!has_finite && !attempt->vacuous)
        attempt->vacuous = tensor;
}

static Attempt try_style(Trial *trial, const Domain *domains, ValueStyle style) {
    const Graph *graph = trial->plan->graph;
    make_up_values(trial, domains, style);
    Attempt attempt = run_step(trial, SG_F64);
    if (attempt.refused)
        return attempt;
    Trial last = trial_at_end(trial);
    EACH (output, graph->outputs)
        inspect_output(&last, output->tensor, &attempt);
    attempt.faults = attempt.vacuous ? INT64_MAX - 1 : attempt.faults;
    return attempt;
}

static bool explain(const Attempt *attempt, Diag *diag) {
    if (attempt->refused)
        fail(diag, attempt->refused->source, TAG_UNSUPPORTED,
             "%s cannot compute `%s` from these values: %s", attempt->refused->call->op_name,
             op_id(attempt->refused), attempt->reason);
    else
        fail(diag, attempt->vacuous->source, TAG_UNSUPPORTED,
             "every element of `%s` is NaN or infinite, so comparing it would prove nothing",
             attempt->vacuous->name);
    return diag_help(diag, "give the inputs a `range` of valid values, or supply them with --data");
}

// At a size of 0, a mean is rightly NaN, and a step on made-up values can blow up the weights for
// the next. The earlier runs then prove enough.
static bool may_be_vacuous(const Trial *trial) {
    if (trial->keeps_state && trial->plan->graph->loss)
        return true;
    EACH (tensor, trial->plan->graph->tensors)
        if (trial->has_agreed && !trial_whole(trial, *tensor)->value.numel &&
            shape_numel((*tensor)->shape))
            return true;
    return false;
}

bool unsharded_run(Trial *trial, const Domain *domains, Diag *diag) {
    ValueStyle best = STYLE_MIXED, tried = STYLE_MIXED;
    Attempt kept = try_style(trial, domains, tried);
    while (kept.faults && tried + 1 < STYLE_COUNT) {
        Attempt attempt = try_style(trial, domains, ++tried);
        if (attempt.faults < kept.faults) {
            kept = attempt;
            best = tried;
        }
    }
    if (kept.refused || (kept.vacuous && !may_be_vacuous(trial)))
        return explain(&kept, diag);
    if (best != tried)
        try_style(trial, domains, best);
    EACH_MICROBATCH (each, trial)
        magnitudes_measure(&each);
    return true;
}

const Trial *unsharded_rounded(Arena *arena, const Trial *trial, sg_dtype dtype) {
    Trial *again = arena_copy(arena, trial, sizeof *trial);
    again->arena = arena;
    trial_allocate(again);
    EACH_MICROBATCH (each, again) {
        Trial exact = trial_at(trial, each.microbatch);
        EACH (tensor, trial->plan->graph->tensors) {
            const sg_operand *value = &trial_whole(&each, *tensor)->value;
            if ((*tensor)->role == SG_COMPUTED)
                continue;
            memcpy(value->data, trial_whole(&exact, *tensor)->value.data, operand_bytes(value));
            round_whole(&each, *tensor, dtype);
        }
    }
    run_step(again, dtype);
    return again;
}

void unsharded_update_state(Trial *trial) {
    Trial last = trial_at_end(trial);
    carry_over(&last, trial, true);
}
