#include "verify/difference.h"

#include "verify/element.h"

#include <inttypes.h>
#include <math.h>

void difference_add(Difference *difference, const sg_operand *got, int64_t got_at,
                    const sg_operand *expected, int64_t at) {
    double value = element_real(got, got_at), wanted = element_real(expected, at), used;
    if (!holds_reals(got) && !holds_reals(expected))
        used = element_integer(got, got_at) == element_integer(expected, at) ? 0 : INFINITY;
    else
        used = tolerance_used(difference->tolerance, value, wanted);
    difference->checked++;
    difference->squares += used * used;
    difference->count += used > 1;
    if (used > difference->worst) {
        difference->worst = used;
        difference->value = value;
        difference->expected = wanted;
        difference->at = at;
    }
}

void describe_element(Text *out, const sg_operand *whole, int64_t at) {
    int64_t index[SG_MAX_DIMS];
    const char *part = part_count(whole) == 1 ? "" : at % 2 ? ".imag" : ".real";
    at /= part_count(whole);
    for (int dim = whole->dim_count - 1; dim >= 0; dim--) {
        index[dim] = at % whole->shape[dim];
        at /= whole->shape[dim];
    }
    text_int_list(out, index, (size_t)whole->dim_count);
    text_add(out, part);
}

void difference_describe(Text *out, const Difference *difference, const sg_operand *whole) {
    text_format(out,
                "  wrong:   %" PRId64 " of %" PRId64 " elements\n  worst:   ", difference->count,
                difference->checked);
    difference_describe_worst(out, difference, whole);
}

void difference_describe_worst(Text *out, const Difference *difference, const sg_operand *whole) {
    describe_element(out, whole, difference->at);
    text_format(out, " is %.10g, not %.10g", difference->value, difference->expected);
    double error = fabs(difference->value - difference->expected);
    if (isfinite(difference->worst))
        text_format(out, ": an error of %.2g, where %.2g is allowed", error,
                    error / difference->worst);
    text_char(out, '\n');
}
