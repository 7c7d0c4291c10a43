#include "verify/tolerance.h"

#include "verify/element.h"

#include <math.h>

// Anything larger is taken for a mask, which stands for minus infinity. Were it counted, it would
// excuse every error in its tensor and in all that follow.
static const double LARGEST_ORDINARY = 1e6;

// What rounding in f64 can leave of values that cancel, relative to them.
static const double RESIDUE = 1e-12;

// The geometric mean, near enough, of the elements that are not zero.
static double typical_magnitude(const sg_operand *value) {
    int64_t exponents = 0, count = 0;
    for (int64_t at = 0; at < value->numel; at++) {
        double magnitude = fabs(element_real(value, at));
        if (magnitude > 0 && magnitude < LARGEST_ORDINARY) {
            exponents += ilogb(magnitude);
            count++;
        }
    }
    return count ? ldexp(2, (int)floor((double)exponents / (double)count)) : 0;
}

void magnitudes_measure(Trial *trial) {
    const Graph *graph = trial->plan->graph;
    for (Whole *whole = trial->wholes; whole < trial->wholes + graph->tensors.count; whole++)
        if (whole->value.data && whole->value.dtype == SG_F64)
            whole->ancestry = whole->typical = typical_magnitude(&whole->value);
    EACH (op, graph->ops) {
        const Rule *rule = (*op)->call->rule;
        double largest = 0;
        for (int i = 0; i < rule->input_count + rule->result_count; i++) {
            Whole *whole = trial_whole(trial, (*op)->operands[i]);
            if (i < rule->input_count)
                largest = fmax(largest, whole->ancestry);
            else
                whole->ancestry = fmax(whole->ancestry, largest);
        }
    }
}

Tolerance tolerance_of_reordering(const Whole *whole) {
    if (whole->value.dtype != SG_F64)
        return (Tolerance){0, 0};
    return (Tolerance){1e-9, 1e-9 * whole->typical + RESIDUE * whole->ancestry};
}

static double root_mean_square(const sg_operand *value) {
    double sum = 0;
    for (int64_t at = 0; at < value->numel; at++) {
        double element = element_real(value, at);
        sum += fabs(element) < LARGEST_ORDINARY ? element * element : 0;
    }
    return value->numel ? sqrt(sum / (double)value->numel) : 0;
}

// Half of the type's digits must agree. Of a tensor that cancels to nothing, as the gradient of a
// bias before a softmax does, the other program has only its own residue.
Tolerance tolerance_of_type(const Whole *whole, sg_dtype dtype) {
    static const int digits[] = {[SG_F64] = 53, [SG_F32] = 24,   [SG_F16] = 11,
                                 [SG_BF16] = 8, [SG_F8E4M3] = 4, [SG_F8E5M2] = 3};
    if (!sg_dtype_is_float(dtype) || whole->value.dtype != SG_F64)
        return (Tolerance){0, 0};
    double epsilon = ldexp(2, -digits[dtype]), size = root_mean_square(&whole->value);
    bool cancels = size <= RESIDUE * whole->ancestry;
    return (Tolerance){sqrt(epsilon),
                       cancels ? 16 * epsilon * whole->ancestry : sqrt(epsilon) * size};
}

double tolerance_used(Tolerance tolerance, double value, double expected) {
    if (value == expected || (isnan(value) && isnan(expected)))
        return 0;
    double allowed = tolerance.absolute + tolerance.relative * fabs(expected);
    return isfinite(value) && isfinite(expected) && allowed > 0 ? fabs(value - expected) / allowed
                                                                : INFINITY;
}
