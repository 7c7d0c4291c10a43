// Elements as `verify` stores them: every floating-point type is widened to f64.
#pragma once

#include "shardgen/kernel.h"

static inline sg_dtype widened(sg_dtype dtype) {
    return sg_dtype_is_float(dtype) ? SG_F64 : dtype;
}

static inline size_t operand_bytes(const sg_operand *operand) {
    return (size_t)operand->numel * sg_dtype_size(operand->dtype);
}

// For integers and bools alone. Storing wraps around.
int64_t element_integer(const sg_operand *operand, int64_t at);
void element_set_integer(const sg_operand *operand, int64_t at, int64_t value);

double element_real(const sg_operand *operand, int64_t at);
void element_set_real(const sg_operand *operand, int64_t at, double value);

// A number in [0, 1) that depends only on the arguments. It has 40 bits, so that sums of a few are
// exact.
double random_fraction(uint64_t seed, uint64_t position);
uint64_t random_bits(uint64_t seed, uint64_t position);
