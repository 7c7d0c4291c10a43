#include "shardgen/size.h"

int64_t sg_formula_value(const sg_formula *formula, const int64_t *sizes) {
    int64_t sum = 0;
    for (const sg_term *term = formula->terms; term < formula->terms + formula->term_count;
         term++) {
        int64_t product = term->factor;
        for (int i = 0; i < term->degree; i++)
            product *= sizes[term->sizes[i]];
        sum += product;
    }
    return sum / formula->divisor;
}

bool sg_formula_uses(const sg_formula *formula, int size) {
    for (int t = 0; formula && t < formula->term_count; t++)
        for (int i = 0; i < formula->terms[t].degree; i++)
            if (formula->terms[t].sizes[i] == size)
                return true;
    return false;
}

int sg_formula_solve(const sg_formula *formula, int64_t value, int64_t *sizes) {
    int64_t sums[2] = {0}; // of the terms without the unknown, and of those with it
    int unknown = -1;
    for (const sg_term *term = formula->terms; term < formula->terms + formula->term_count;
         term++) {
        int64_t product = term->factor;
        bool has_unknown = false;
        for (const int *size = term->sizes; size < term->sizes + term->degree; size++) {
            if (sizes[*size] >= 0) {
                product *= sizes[*size];
                continue;
            }
            if (has_unknown || (unknown >= 0 && unknown != *size))
                return -1;
            has_unknown = true;
            unknown = *size;
        }
        sums[has_unknown] += product;
    }
    if (!sums[1] || value < 0 || value > INT64_MAX / 2 / formula->divisor)
        return -1;
    int64_t rest = value * formula->divisor - sums[0];
    if (rest % sums[1] || rest / sums[1] < 0)
        return -1;
    sizes[unknown] = rest / sums[1];
    return unknown;
}
