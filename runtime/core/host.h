// The work of moves in host memory.
#pragma once

#include "shardgen/device.h"

extern const sg_device sg_host_device;

void sg_host_reduce(void *self, const sg_fold *fold);

// Elements in the type that their arithmetic uses: few enough to stay in the nearest cache.
enum { BATCH = 512 };
typedef union Batch {
    double f64[BATCH];
    float f32[BATCH];
    int64_t i64[BATCH];
} Batch;

// SG_F64, SG_F32 or SG_I64. A complex type is its own.
sg_dtype sg_wide_dtype(sg_dtype dtype);

void sg_widen(void *restrict wide, const void *restrict from, sg_dtype dtype, size_t count);
void sg_narrow(void *restrict to, const void *restrict wide, sg_dtype dtype, size_t count);
