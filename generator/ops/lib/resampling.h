// Pooling and interpolation. Along each spatial dimension, an element of the result draws on a few
// elements of the input, its taps: it is their largest, or their weighted sum.
#pragma once

#include "ops/lib/window.h"

typedef enum Sampling {
    SAMPLE_WINDOW,
    SAMPLE_SHARE, // an equal share of the input, as in adaptive pooling
    SAMPLE_NEAREST,
    SAMPLE_NEAREST_EXACT,
    SAMPLE_LINEAR,
    SAMPLE_CUBIC,
} Sampling;

typedef struct Resampling {
    Sampling sampling;
    int spatial;
    bool takes_max, backward;
    bool counts_padding, aligns_corners, antialiases;
    double divisor; // of a window's sum, in place of its size; 0: none
    Window windows[MOST_SPATIAL];
    double scales[MOST_SPATIAL]; // input elements for each of the result; 0: as the sizes say
} Resampling;

// Keys's cubic with the parameter `a`, and its derivative.
double cubic_weight(double distance, double a);
double cubic_slope(double distance, double a);

// A halo that covers the taps of spatial dimension `s`, whose sizes are `from` in the input and
// `to` in the result. False if it has no taps.
bool resampling_halo(const Arena *parent, const Resampling *how, int s, int64_t from, int64_t to,
                     sg_halo *halo);

// The call's `detail` is a Resampling. Going backward, the inputs are the gradient and, for a
// maximum, the forward input.
void resample(KernelContext *ctx);
