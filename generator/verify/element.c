#include "verify/element.h"

#include <math.h>

int64_t element_integer(const sg_operand *operand, int64_t at) {
    switch (operand->dtype) {
    case SG_I64:
        return ((const int64_t *)operand->data)[at];
    case SG_I32:
        return ((const int32_t *)operand->data)[at];
    case SG_I16:
        return ((const int16_t *)operand->data)[at];
    case SG_I8:
        return ((const int8_t *)operand->data)[at];
    default:
        return ((const uint8_t *)operand->data)[at];
    }
}

void element_set_integer(const sg_operand *operand, int64_t at, int64_t value) {
    switch (operand->dtype) {
    case SG_I64:
        ((int64_t *)operand->data)[at] = value;
        break;
    case SG_I32:
        ((int32_t *)operand->data)[at] = (int32_t)value;
        break;
    case SG_I16:
        ((int16_t *)operand->data)[at] = (int16_t)value;
        break;
    default:
        ((uint8_t *)operand->data)[at] = operand->dtype == SG_BOOL ? value != 0 : (uint8_t)value;
    }
}

double element_real(const sg_operand *operand, int64_t at) {
    return holds_reals(operand) ? ((const double *)operand->data)[at]
                                : (double)element_integer(operand, at);
}

void element_set_real(const sg_operand *operand, int64_t at, double value) {
    if (holds_reals(operand))
        ((double *)operand->data)[at] = value;
    else
        element_set_integer(operand, at, (int64_t)fmax(fmin(floor(value), 0x1p62), -0x1p62));
}

// SplitMix64.
uint64_t random_bits(uint64_t seed, uint64_t position) {
    uint64_t bits = seed + (position + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

double random_fraction(uint64_t seed, uint64_t position) {
    return (double)(random_bits(seed, position) >> 24) * 0x1p-40;
}
