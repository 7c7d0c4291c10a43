// Elements as `verify` stores them: `widened`, so that every floating-point number is an f64. A
// complex tensor counts as twice as many real elements, side by side.
#pragma once

#include "ir/graph.h"
#include "shardgen/kernel.h"

static inline bool holds_reals(const sg_operand *operand) {
    return sg_dtype_real(operand->dtype) == SG_F64;
}

// 2 for a complex type, else 1.
static inline int64_t part_count(const sg_operand *operand) {
    return 1 + sg_dtype_is_complex(operand->dtype);
}

static inline int64_t element_count(const sg_operand *operand) {
    return operand->numel * part_count(operand);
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
