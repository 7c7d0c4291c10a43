// Small arithmetic that the runtime shares.
#pragma once

#include "shardgen/device.h"

static inline int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t greatest(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static inline int64_t length_of(sg_range range) {
    return range.end - range.start;
}

// Sizes stop at SIZE_MAX, which no allocation meets.
static inline size_t size_sum(size_t a, size_t b) {
    return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}

static inline size_t size_product(size_t a, size_t b) {
    return b && a > SIZE_MAX / b ? SIZE_MAX : a * b;
}

static inline size_t aligned(size_t bytes) {
    return size_sum(bytes, SG_ALIGNMENT - 1) & ~(size_t)(SG_ALIGNMENT - 1);
}

static inline uint64_t hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return (hash ^ hash >> 32) + 1;
}

static inline uint64_t hash_text(uint64_t hash, const char *text) {
    for (; text && *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash_word(hash, 0);
}
