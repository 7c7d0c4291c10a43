#include "verify/tolerance.h"

#include "base/words.h"
#include "verify/element.h"
#include "verify/rounding.h"

#include <math.h>

// What rounding in f64 can leave of values that cancel, relative to them.
static const double RESIDUE = 1e-12;

// The mean magnitude of the elements that are not zero. Masks, which stand for an infinity, would
// excuse every error in the other elements, and are left out: a positive one is the largest
// element.
static double typical_magnitude(const sg_operand *value) {
    double sum = 0, count = 0, mask = 1e6;
    for (int64_t at = 0; at < element_count(value); at++) {
        double element = element_real(value, at);
        mask = element < 1e38 ? fmax(mask, element) : mask;
    }
    for (int64_t at = 0; at < element_count(value); at++) {
        double element = element_real(value, at);
        if (element != 0 && element > -1e6 && element < mask) {
            sum += fabs(element);
            count++;
        }
    }
    return count > 0 ? sum / count : mask > 1e6 ? mask : 0;
}

// The least that a result can be for some other reason than terms that cancel.
static double least_magnitude(const Trial *trial, const Op *op) {
    if (has_word("mul div pow square exp exp2 reciprocal rsqrt", ' ', op->call->op_name))
        return 0;
    double smallest = INFINITY, product = 1;
    for (int i = 0; i < op->call->rule->input_count; i++) {
        double typical = trial_whole(trial, op->operands[i])->typical;
        smallest = typical > 0 ? fmin(smallest, typical) : smallest;
        product *= typical > 0 ? typical : 1;
    }
    return fmin(smallest, product);
}

// An op that scales its operands scales their errors, but one whose terms cancel keeps them as they
// were. A result far below its operands is taken for the latter, unless even a residue is larger.
static double inherited_ancestry(const Trial *trial, const Op *op, double typical) {
    double ancestry = 0, loss = 1, least = least_magnitude(trial, op);
    for (int i = 0; i < op->call->rule->input_count; i++) {
        const Whole *input = trial_whole(trial, op->operands[i]);
        ancestry = fmax(ancestry, input->ancestry);
        loss = fmax(loss, input->ancestry > 0 ? input->ancestry / input->typical : 0);
    }
    bool cancels = typical == 0 || (typical < 1e-4 * least && typical > 1e-20 * least);
    return fmax(typical, cancels ? ancestry : fmin(ancestry, loss * typical));
}

void magnitudes_measure(Trial *trial) {
    const Graph *graph = trial->plan->graph;
    EACH (tensor, graph->tensors) {
        Whole *whole = trial_whole(trial, *tensor);
        if (whole->value.data && holds_reals(&whole->value))
            whole->ancestry = whole->typical = typical_magnitude(&whole->value);
    }
    EACH (op, graph->ops) {
        const Rule *rule = (*op)->call->rule;
        for (int i = 0; i < rule->result_count; i++) {
            Whole *result = trial_whole(trial, (*op)->results.at[i]);
            if (holds_reals(&result->value))
                result->ancestry = inherited_ancestry(trial, *op, result->typical);
        }
    }
}

bool is_residue(const Whole *whole) {
    return whole->typical <= RESIDUE * whole->ancestry;
}

Tolerance tolerance_of_reordering(const Whole *whole) {
    if (!holds_reals(&whole->value))
        return (Tolerance){0, 0};
    return (Tolerance){1e-9, 1e-9 * whole->typical + RESIDUE * whole->ancestry};
}

// The margins suit PyTorch's CPU kernels on transformers in bf16 and f16, gradients included.
Drift drift_of(const Whole *exact, const Whole *rounded_run) {
    const double usual_margin = 3, largest_margin = 8;
    double squares = 0, largest = 0, count = fmax(1, (double)element_count(&exact->value));
    for (int64_t at = 0; at < element_count(&exact->value); at++) {
        double error =
            tolerance_used((Tolerance){1, exact->typical}, element_real(&rounded_run->value, at),
                           element_real(&exact->value, at));
        error = isfinite(error) ? error : 0;
        squares += error * error;
        largest = fmax(largest, error);
    }
    double chance = chance_factor(count);
    return (Drift){chance * usual_margin * sqrt(squares / count),
                   chance * largest_margin * largest};
}

// The other program may be off by its last digit, and by half the digits of the f32 or f64 that its
// kernels work in. Of a tensor that cancels to nothing it has only its own residue.
Tolerance tolerance_of_type(const Whole *whole, sg_dtype dtype, double drift) {
    const double most = 0.25;
    if (!is_inexact(dtype) || !holds_reals(&whole->value))
        return (Tolerance){0, 0};
    double stored = epsilon_of(dtype), working = fmin(stored, epsilon_of(SG_F32));
    double relative = stored + sqrt(working) + drift;
    double residue = is_residue(whole) ? (16 * stored + 256 * working) * whole->ancestry : 0;
    double underflow = 5 * rounding_error(0, dtype);
    return (Tolerance){fmin(relative, most), relative * whole->typical + residue + underflow};
}

double tolerance_used(Tolerance tolerance, double value, double expected) {
    if (value == expected || (isnan(value) && isnan(expected)))
        return 0;
    double allowed = tolerance.absolute + tolerance.relative * fabs(expected);
    return isfinite(value) && isfinite(expected) && allowed > 0 ? fabs(value - expected) / allowed
                                                                : INFINITY;
}
