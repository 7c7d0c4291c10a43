// A window that slides over the last dimensions of a tensor, as in convolution and pooling.
#pragma once

#include "ops/infer.h"

enum { MOST_SPATIAL = 3 };

// Place `i` of the window covers the indices `i * stride - before + k * dilation`, for `k` below
// `size`.
typedef struct Window {
    int64_t size, stride, dilation, before, after;
} Window;

// Checks a list with one number, or one for each of `count` dimensions, and defines it in full. An
// empty or missing list is `otherwise`.
bool read_spatial(Inference *in, const char *name, int count, int64_t least,
                  const int64_t *otherwise, int64_t *numbers);

// Reads `stride`, `padding` and `dilation` for windows of these sizes.
bool read_windows(Inference *in, int count, const int64_t *sizes, const int64_t *default_strides,
                  Window *windows);

// The number of places of the window along a dimension.
bool count_places(Inference *in, const Window *window, Size extent, bool rounds_up, Size *places);

// What one place covers.
sg_halo window_halo(const Window *window);

// The factors of a dimension that the window slides over, `(outer inner)`, and of its places,
// `(places repeats)`. Where `places` is `outer`, it may be split with no halo.
typedef struct WindowFactors {
    int places, repeats, outer, inner;
} WindowFactors;

// With `may_tile`, that is so if each place covers a run of its own, or each index serves a run of
// places.
WindowFactors window_factors(Inference *in, sg_halo halo, Size extent, Size places, bool may_tile);
