#include "ops/lib/window.h"

#include "base/numbers.h"

#include <inttypes.h>

bool read_spatial(Inference *in, const char *name, int count, int64_t least,
                  const int64_t *otherwise, int64_t *numbers) {
    const Value *given = argument(in->bound, name);
    size_t length = given->kind == VALUE_LIST ? given->list.count : 0;
    if (length != 1 && length != (size_t)count && (length || !otherwise))
        return refuse(in, "needs one number in `%s`, or %d", name, count);
    for (int d = 0; d < count; d++) {
        numbers[d] = length ? int_at(in->bound, name, d) : otherwise[d];
        if (numbers[d] < least || numbers[d] > INT32_MAX)
            return refuse(in, "cannot take %" PRId64 " in `%s`", numbers[d], name);
    }
    define(in, name, ints_value(in->arena, numbers, count));
    return true;
}

bool read_windows(Inference *in, int count, const int64_t *sizes, const int64_t *default_strides,
                  Window *windows) {
    static const int64_t zeros[MOST_SPATIAL] = {0}, ones[MOST_SPATIAL] = {1, 1, 1};
    int64_t strides[MOST_SPATIAL], padding[MOST_SPATIAL], dilations[MOST_SPATIAL];
    bool same = argument_is(in->bound, "padding", "same");
    if (!read_spatial(in, "stride", count, 1, default_strides ? default_strides : ones, strides) ||
        !read_spatial(in, "dilation", count, 1, ones, dilations) ||
        !read_spatial(in, "padding", count, 0, zeros, padding))
        return false;
    for (int d = 0; d < count; d++) {
        if (sizes[d] < 1 || sizes[d] > INT32_MAX)
            return refuse(in, "cannot take a window of size %" PRId64, sizes[d]);
        if (same && strides[d] != 1)
            return refuse(in, "needs a `stride` of 1 for the padding \"same\"");
        int64_t total = same ? dilations[d] * (sizes[d] - 1) : 2 * padding[d];
        padding[d] = total / 2;
        windows[d] = (Window){sizes[d], strides[d], dilations[d], padding[d], total - padding[d]};
    }
    define(in, "padding", ints_value(in->arena, padding, count));
    return true;
}

bool count_places(Inference *in, const Window *window, Size extent, bool rounds_up, Size *places) {
    int64_t span = window->dilation * (window->size - 1) + 1;
    int64_t room = extent.value + window->before + window->after - span;
    room += rounds_up ? window->stride - 1 : 0;
    if (room < 0 || !extent.value)
        return refuse(in, "has a window of %" PRId64 " that does not fit in %" PRId64 " elements",
                      span, extent.value);
    int64_t count = room / window->stride + 1;
    // The last window must start before the padding at the end.
    if (rounds_up && (count - 1) * window->stride >= extent.value + window->before)
        count--;
    // A run-time size must change in whole strides, and leave room for a window.
    Size extra = size_sub(fixed_size(count * window->stride), fixed_size(extent.value));
    if (!size_divide(size_add(extent, extra), fixed_size(window->stride), places))
        return need_fixed(in, extent);
    return !extent.varies || need_at_most(in, fixed_size(1), *places);
}

sg_halo window_halo(const Window *window) {
    int64_t last = window->dilation * (window->size - 1) - window->before;
    return (sg_halo){-window->before, last, window->stride, .divisor = 1};
}

WindowFactors window_factors(Inference *in, sg_halo halo, Size extent, Size places, bool may_tile) {
    if (!may_tile || halo.first < 0 || halo.last >= halo.stride ||
        min_of(halo.stride, halo.divisor) != 1 ||
        !same_size(size_mul(places, fixed_size(halo.stride)),
                   size_mul(extent, fixed_size(halo.divisor))))
        return (WindowFactors){whole_factor(in, places), NO_FACTOR, whole_factor(in, extent),
                               NO_FACTOR};
    int shared = free_factor(in, halo.divisor > 1 ? extent : places);
    return (WindowFactors){
        shared, halo.divisor > 1 ? whole_factor(in, fixed_size(halo.divisor)) : NO_FACTOR, shared,
        halo.stride > 1 ? whole_factor(in, fixed_size(halo.stride)) : NO_FACTOR};
}
