#include "kernels.h"

#include <math.h>

void linear(float *y, const float *x, const float *weight, int64_t rows, int64_t inputs,
            int64_t outputs) {
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t out = 0; out < outputs; out++) {
            float sum = 0;
            for (int64_t in = 0; in < inputs; in++)
                sum += x[row * inputs + in] * weight[out * inputs + in];
            y[row * outputs + out] = sum;
        }
    }
}

void gelu(float *y, const float *x, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        y[i] = x[i] * (1 + erff(x[i] / sqrtf(2))) / 2;
}

void add(float *y, const float *a, const float *b, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        y[i] = a[i] + b[i];
}
