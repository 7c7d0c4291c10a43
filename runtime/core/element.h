// Arithmetic on single elements. GPU kernels include it too, so that both give the same bits.
#pragma once

#include "shardgen/layout.h"

#include <string.h>

#ifdef __CUDACC__
#define ELEMENTWISE __host__ __device__ static inline
#else
#define ELEMENTWISE static inline
#endif

ELEMENTWISE float float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

ELEMENTWISE uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

ELEMENTWISE float widen_bf16(uint16_t bits) {
    return float_of_bits((uint32_t)bits << 16);
}

ELEMENTWISE uint16_t narrow_bf16(float value) {
    uint32_t bits = bits_of_float(value);
    return (uint16_t)(value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// With a mask and no branch, loops over small floats vectorise.
ELEMENTWISE uint32_t choose(bool condition, uint32_t if_so, uint32_t if_not) {
    uint32_t mask = 0U - condition;
    return (if_so & mask) | (if_not & ~mask);
}

// A small float has a sign, `e` bits of exponent and `m` of fraction. `top` is its first magnitude
// that is not finite: infinity, or the NaN of a type that has no infinity.
ELEMENTWISE float widen_small(uint32_t bits, int e, int m, uint32_t top) {
    uint32_t all = (1U << (e + m)) - 1, magnitude = bits & all, bias = (1U << (e - 1)) - 1;
    uint32_t normal = (magnitude << (23 - m)) + ((127 - bias) << 23);
    float subnormal = float_of_bits(normal + (1U << 23)) - float_of_bits((128 - bias) << 23);
    uint32_t finite = choose(magnitude >> m, normal, bits_of_float(subnormal));
    uint32_t beyond = choose(magnitude == top && top != all, 0x7f800000, 0x7fc00000);
    return float_of_bits(choose(magnitude < top, finite, beyond) | bits >> (e + m) << 31);
}

ELEMENTWISE uint32_t narrow_small(float value, int e, int m, uint32_t top) {
    uint32_t bits = bits_of_float(value), wide = bits & 0x7fffffff, bias = (1U << (e - 1)) - 1;
    int dropped = 23 - m;
    uint32_t half = (1U << (dropped - 1)) - 1 + (wide >> dropped & 1);
    uint32_t normal = (wide - ((127 - bias) << 23) + half) >> dropped;
    // Adding a number whose last place is the smallest subnormal does the rounding.
    uint32_t anchor = (128 - bias + (uint32_t)dropped) << 23;
    uint32_t subnormal = bits_of_float(float_of_bits(wide) + float_of_bits(anchor)) - anchor;
    uint32_t magnitude = choose(wide < (128 - bias) << 23, subnormal, normal);
    uint32_t beyond = choose(wide > 0x7f800000, (1U << (e + m)) - 1, top);
    return choose(magnitude < top, magnitude, beyond) | bits >> 31 << (e + m);
}

// X(dtype, type in memory, type for arithmetic, `x` widened, `x` narrowed)
#define EACH_DTYPE(X)                                                                              \
    X(SG_F64, double, double, x, x)                                                                \
    X(SG_F32, float, float, x, x)                                                                  \
    X(SG_F16, uint16_t, float, widen_small(x, 5, 10, 0x7c00), narrow_small(x, 5, 10, 0x7c00))      \
    X(SG_BF16, uint16_t, float, widen_bf16(x), narrow_bf16(x))                                     \
    X(SG_F8E4M3, uint8_t, float, widen_small(x, 4, 3, 0x7f), narrow_small(x, 4, 3, 0x7f))          \
    X(SG_F8E5M2, uint8_t, float, widen_small(x, 5, 2, 0x7c), narrow_small(x, 5, 2, 0x7c))          \
    X(SG_I64, int64_t, int64_t, x, x)                                                              \
    X(SG_I32, int32_t, int64_t, x, x)                                                              \
    X(SG_I16, int16_t, int64_t, x, x)                                                              \
    X(SG_I8, int8_t, int64_t, x, x)                                                                \
    X(SG_U8, uint8_t, int64_t, x, x)                                                               \
    X(SG_BOOL, uint8_t, int64_t, x != 0, x != 0)

// X(reduction, `a` and `b` combined). Sums and products are taken as `Ring`, so that integers wrap.
// NaN wins a maximum or minimum, as in PyTorch.
#define EACH_REDUCTION(X)                                                                          \
    X(SG_SUM, (Ring)a + (Ring)b)                                                                   \
    X(SG_PROD, ((Ring)a) * ((Ring)b))                                                              \
    X(SG_MAX, a > b || is_nan((double)a) ? a : b)                                                  \
    X(SG_MIN, a < b || is_nan((double)a) ? a : b)                                                  \
    X(SG_ALL, a != 0 && b != 0)                                                                    \
    X(SG_ANY, a != 0 || b != 0)

ELEMENTWISE bool is_nan(double value) {
    return value != value;
}
