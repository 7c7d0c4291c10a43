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
                    .seed = trial_seed(trial, op)};
    return reference_run(trial->interpreter, op->call, &call);
}

static void inspect_output(const Trial *trial, const Tensor *tensor, Attempt *attempt) {
    const sg_operand *value = &trial_whole(trial, tensor)->value;
    bool has_finite =
        !value->numel || !tensor->producer || !tensor->producer->call->rule->input_count;
    for (int64_t at = 0; at < value->numel; at++) {
        attempt->faults += isnan(element_real(value, at)) != 0;
        has_finite |= isfinite(element_real(value, at)) != 0;
    }
    if (!has_finite && !attempt->vacuous)
        attempt->vacuous = tensor;
}

static Attempt try_style(Trial *trial, const Domain *domains, ValueStyle style) {
    const Graph *graph = trial->plan->graph;
    make_up_values(trial, domains, style);
    Attempt attempt = {0};
    EACH (op, graph->ops) {
        progress_show(&trial->progress, "unsharded run", (*op)->index, graph->ops.count);
        const char *reason = run_op(trial, *op);
        if (reason)
            return (Attempt){*op, reason, .faults = INT64_MAX};
    }
    EACH (output, graph->outputs)
        inspect_output(trial, output->tensor, &attempt);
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
    if (kept.refused || kept.vacuous)
        return explain(&kept, diag);
    if (best != tried)
        try_style(trial, domains, best);
    magnitudes_measure(trial);
    return true;
}

static void round_whole(const Trial *trial, const Tensor *tensor, sg_dtype dtype) {
    const sg_operand *value = &trial_whole(trial, tensor)->value;
    double *elements = value->data;
    for (int64_t at = 0; value->dtype == SG_F64 && at < value->numel; at++)
        elements[at] = rounded(elements[at], dtype == OWN_TYPES ? tensor->dtype : dtype);
}

const Whole *unsharded_rounded(Arena *arena, const Trial *trial, sg_dtype dtype) {
    const Graph *graph = trial->plan->graph;
    Trial again = *trial;
    again.arena = arena;
    again.wholes = arena_copy(arena, trial->wholes, trial->plan->tensors.count * sizeof(Whole));
    EACH (tensor, graph->tensors) {
        sg_operand *value = &trial_whole(&again, *tensor)->value;
        if (value->data)
            value->data = arena_copy(arena, value->data, operand_bytes(value));
        if ((*tensor)->role != SG_COMPUTED)
            round_whole(&again, *tensor, dtype);
    }
    EACH (op, graph->ops) {
        const Rule *rule = (*op)->call->rule;
        run_op(&again, *op); // an index that rounding puts out of range is one more error
        for (int i = 0; i < rule->result_count; i++)
            round_whole(&again, (*op)->results.at[i], dtype);
    }
    return again.wholes;
}

void unsharded_update_state(Trial *trial) {
    EACH (tensor, trial->plan->graph->tensors) {
        const sg_operand *state = &trial_whole(trial, *tensor)->value;
        if ((*tensor)->update)
            memmove(state->data, trial_whole(trial, (*tensor)->update)->value.data,
                    operand_bytes(state));
    }
}
