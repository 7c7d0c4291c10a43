// Samples side by side, as one plan: the first move of each, then the second, and so on.
#pragma once

#include "sample.h"

typedef struct BundleOptions {
    bool has_buckets;  // alike moves are brought together, and joined
    bool is_in_place;  // an all-reduce writes over its source
    uint64_t lag_seed; // not 0: moves lag at random, at most until their results are read
} BundleOptions;

// Run-time size i is that of sample i. The samples must outlive it.
typedef struct Bundle {
    sg_plan plan;
    sg_shape *shapes;
    sg_size *sizes;
    sg_term *terms;
    sg_formula *formulas;
    sg_tensor *tensors;
    sg_copy *copies;
    sg_step *steps;
    sg_overlay *overlays;
    int *operands, *outputs;
} Bundle;

static inline int bundle_input(int sample) {
    return 2 * sample + SAMPLE_INPUT;
}

static inline int bundle_output(int sample) {
    return 2 * sample + SAMPLE_OUTPUT;
}

void bundle_init(Bundle *bundle, const Sample *samples, int count, BundleOptions options);
void bundle_free(Bundle *bundle);
