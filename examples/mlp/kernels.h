// The model's ops on dense f32 matrices. They know nothing of sharding: a shard is just a smaller
// matrix.
#pragma once

#include <stdint.h>

// y [rows, outputs] = x [rows, inputs] times the transpose of weight [outputs, inputs]
void linear(float *y, const float *x, const float *weight, int64_t rows, int64_t inputs,
            int64_t outputs);
void gelu(float *y, const float *x, int64_t count);
void add(float *y, const float *a, const float *b, int64_t count);
