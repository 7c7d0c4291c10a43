#include "values.h"

#include "model.h"
#include "shardgen/convert.h"

#include <string.h>

Values values_of(const Sample *sample, const int *coords) {
    const sg_mesh *mesh = &sample->plan.mesh;
    Values values = {.dtype = sample->dtype, .is_raw = true, .term_count = 1, .divisor = 1};
    for (int axis = 0; axis < mesh->axis_count; axis++) {
        sg_reduction reduction = sample->layouts[0][axis].reduction;
        int ways = model_pending_ways(mesh, sample->layouts[0], axis);
        values.term_count *= ways;
        values.own_term = values.own_term * ways + coords[axis] % ways;
        values.divisor *= reduction == SG_AVG ? ways : 1;
        if (reduction)
            values.reduction = reduction == SG_AVG ? SG_SUM : reduction;
        for (int i = 0; i <= sample->move_count; i++)
            values.is_raw &= !sample->layouts[i][axis].reduction;
    }
    return values;
}

int draw(int64_t element, int salt, int low, int high) {
    Random random = {(uint64_t)element * 1000003 + (uint64_t)salt};
    return random_between(&random, low, high);
}

// Only two terms of a sum or product count, so that even the smallest type holds it exactly.
static double term_of(const Values *values, int64_t element, int term) {
    bool is_signed = values->dtype != SG_U8 && values->dtype != SG_BOOL;
    int value = draw(element, term, is_signed ? -2 : 0, values->dtype == SG_BOOL ? 1 : 2);
    bool counts = term == draw(element, -1, 0, values->term_count - 1) ||
                  term == draw(element, -2, 0, values->term_count - 1);
    if (counts ||
        (values->dtype != SG_BOOL && values->reduction > SG_AVG && values->reduction < SG_PROD))
        return value * values->divisor;
    return values->reduction == SG_PROD || values->reduction == SG_ALL ||
           values->reduction == SG_MIN;
}

static double value_of(const Values *values, int64_t element) {
    double total = term_of(values, element, 0);
    for (int i = 1; i < values->term_count; i++) {
        double term = term_of(values, element, i);
        if (values->reduction == SG_SUM)
            total += term;
        else if (values->reduction == SG_PROD)
            total *= term;
        else if ((term > total) == (values->reduction == SG_MAX || values->reduction == SG_ANY))
            total = term;
    }
    return total / values->divisor;
}

void values_write(const Values *values, int64_t element, unsigned char *bytes) {
    double term = term_of(values, element, values->own_term);
    sg_convert(bytes, sg_dtype_real(values->dtype), (double[]){term, -term}, SG_F64,
               1 + sg_dtype_is_complex(values->dtype));
    for (int i = 0; values->is_raw && i < (int)sg_dtype_size(values->dtype); i++)
        bytes[i] = (unsigned char)draw(element, i, 0, 255);
}

bool values_match(const Values *values, int64_t element, const unsigned char *bytes) {
    if (values->is_raw) {
        unsigned char expected[2 * sizeof(double)];
        values_write(values, element, expected);
        return memcmp(bytes, expected, sg_dtype_size(values->dtype)) == 0;
    }
    // An average over three ranks rounds; a wrong value is off by a whole number.
    double found[2], expected = value_of(values, element);
    sg_convert(found, SG_C128, bytes, values->dtype, 1);
    return found[0] > expected - 0.1 && found[0] < expected + 0.1 &&
           found[1] == (sg_dtype_is_complex(values->dtype) ? -found[0] : 0);
}
