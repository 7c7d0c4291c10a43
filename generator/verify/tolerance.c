#include "verify/tolerance.h"

#include "ops/words.h"
#include "verify/element.h"

#include <math.h>

// What rounding in f64 can leave of values that cancel, relative to them.
static const double RESIDUE = 1e-12;

// The mean magnitude of the elements that are not zero. Masks, which stand for an infinity, would
// excuse every error in the other elements, and are left out.
static double typical_magnitude(const sg_operand *value) {
    double sum = 0, count = 0;
    for (int64_t at = 0; at < value->numel; at++) {
        double element = element_real(value, at);
        if (element != 0 && element > -1e6 && element < 1e38) {
            sum += fabs(element);
            count++;
        }
    }
    return count > 0 ? sum / count : 0;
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
    for (Whole *whole = trial->wholes; whole < trial->wholes + graph->tensors.count; whole++)
        if (whole->value.data && whole->value.dtype == SG_F64)
            whole->ancestry = whole->typical = typical_magnitude(&whole->value);
    EACH (op, graph->ops) {
        const Rule *rule = (*op)->call->rule;
        for (int i = 0; i < rule->result_count; i++) {
            Whole *result = trial_whole(trial, (*op)->operands[rule->input_count + i]);
            if (result->value.dtype == SG_F64)
                result->ancestry = inherited_ancestry(trial, *op, result->typical);
        }
    }
}

Tolerance tolerance_of_reordering(const Whole *whole) {
    if (whole->value.dtype != SG_F64)
        return (Tolerance){0, 0};
    return (Tolerance){1e-9, 1e-9 * whole->typical + RESIDUE * whole->ancestry};
}

// Half of the type's digits must agree. Of a tensor that cancels to nothing, as the gradient of a
// bias before a softmax does, the other program has only its own residue.
Tolerance tolerance_of_type(const Whole *whole, sg_dtype dtype) {
    static const int digits[] = {[SG_F64] = 53, [SG_F32] = 24,   [SG_F16] = 11,
                                 [SG_BF16] = 8, [SG_F8E4M3] = 4, [SG_F8E5M2] = 3};
    if (!sg_dtype_is_float(dtype) || whole->value.dtype != SG_F64)
        return (Tolerance){0, 0};
    double epsilon = ldexp(2, -digits[dtype]);
    bool cancels = whole->typical <= RESIDUE * whole->ancestry;
    return (Tolerance){sqrt(epsilon),
                       cancels ? 16 * epsilon * whole->ancestry : sqrt(epsilon) * whole->typical};
}

double tolerance_used(Tolerance tolerance, double value, double expected) {
    if (value == expected || (isnan(value) && isnan(expected)))
        return 0;
    double allowed = tolerance.absolute + tolerance.relative * fabs(expected);
    return isfinite(value) && isfinite(expected) && allowed > 0 ? fabs(value - expected) / allowed
                                                                : INFINITY;
}
