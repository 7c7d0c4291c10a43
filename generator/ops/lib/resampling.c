// The taps are separable: each spatial dimension lists those of its own places, and an element of
// the result takes every combination, with the product of the weights. Linear interpolation from 2
// to 4 elements gives place 1 the centre 0.25, so its taps are 0.75 of element 0 and 0.25 of
// element 1. The gradient goes through the same taps in the other direction.
#include "ops/lib/resampling.h"

#include "ops/kernel.h"

typedef struct Tap {
    int64_t index;
    double weight;
} Tap;

typedef VEC(Tap) Taps;

// One spatial dimension.
typedef struct Axis {
    Arena *arena;
    const Resampling *how;
    int number;       // among the spatial dimensions
    int64_t from, to; // its sizes in the input and in the result
} Axis;

static Taps even_taps(const Axis *axis, int64_t start, int64_t end, int64_t step) {
    Taps taps = {0};
    int64_t padded = 0;
    for (int64_t i = start; i < end; i += step, padded++)
        if (i >= 0 && i < axis->from)
            PUSH(axis->arena, taps, (Tap){i, 1});
    EACH (tap, taps)
        if (axis->how->divisor == 0)
            tap->weight /= axis->how->counts_padding ? (double)padded : (double)taps.count;
    return taps;
}

double cubic_weight(double distance, double a) {
    double x = fabs(distance);
    return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
}

double cubic_slope(double distance, double a) {
    double x = fabs(distance);
    return copysign(1, distance) *
           (x <= 1 ? (3 * (a + 2) * x - 2 * (a + 3)) * x : (3 * a * x - 10 * a) * x + 8 * a);
}

// Shrinking widens the filter, and the edges cut it off.
static Taps antialiasing_taps(const Axis *axis, double place, double scale) {
    if (axis->how->aligns_corners)
        scale = axis->to > 1 ? (double)(axis->from - 1) / (double)(axis->to - 1) : 0;
    bool is_cubic = axis->how->sampling == SAMPLE_CUBIC;
    double centre = (place + 0.5) * scale - 0.5, width = fmax(scale, 1), total = 0;
    double reach = (1 + is_cubic) * width;
    Taps taps = {0};
    for (int64_t i = max_of(whole_number(centre - reach + 1), 0);
         i < min_of(whole_number(centre + reach + 1), axis->from); i++) {
        double distance = ((double)i - centre) / width;
        PUSH(axis->arena, taps,
             (Tap){i, is_cubic ? cubic_weight(distance, -0.5) : 1 - fabs(distance)});
        total += taps.at[taps.count - 1].weight;
    }
    EACH (tap, taps)
        tap->weight /= total;
    return taps;
}

static Taps interpolating_taps(const Axis *axis, double place) {
    const Resampling *how = axis->how;
    double scale = how->scales[axis->number];
    scale = scale != 0 ? scale : (double)axis->from / (double)axis->to;
    if (how->antialiases)
        return antialiasing_taps(axis, place, scale);
    double centre = (place + 0.5) * scale - 0.5;
    if (how->aligns_corners)
        centre = place * (double)(axis->from - 1) / (double)max_of(axis->to - 1, 1);
    if (how->sampling < SAMPLE_LINEAR) // PyTorch picks the nearest in single precision
        centre =
            floorf((float)(place + (how->sampling == SAMPLE_NEAREST ? 0 : 0.5)) * (float)scale);
    Taps taps = {0};
    int64_t reach = how->sampling == SAMPLE_CUBIC ? 2 : 1, below = (int64_t)floor(centre);
    for (int64_t i = below + 1 - reach; i <= below + reach; i++) {
        double distance = centre - (double)i;
        double weight = reach == 2 ? cubic_weight(distance, -0.75) : 1 - fabs(distance);
        if (weight != 0)
            PUSH(axis->arena, taps, (Tap){max_of(0, min_of(i, axis->from - 1)), weight});
    }
    return taps;
}

static Taps taps_at(const Axis *axis, int64_t place) {
    const Window *window = &axis->how->windows[axis->number];
    if (axis->how->sampling == SAMPLE_SHARE)
        return even_taps(axis, place * axis->from / axis->to,
                         ceil_div((place + 1) * axis->from, axis->to), 1);
    if (axis->how->sampling != SAMPLE_WINDOW)
        return interpolating_taps(axis, (double)place);
    int64_t start = place * window->stride - window->before;
    return even_taps(
        axis, start,
        min_of(start + (window->size - 1) * window->dilation + 1, axis->from + window->after),
        window->dilation);
}

// Whether the taps shift by the halo's stride every `divisor` places, away from the edges. Those of
// "nearest" do so only while single precision is exact.
static bool has_short_period(const Resampling *how, int s, int64_t to, const sg_halo *halo) {
    double scale = (double)halo->stride / (double)halo->divisor;
    if (how->aligns_corners || (how->scales[s] != 0 && how->scales[s] != scale) ||
        max_of(halo->stride, halo->divisor) > 1 << 12)
        return false;
    return how->sampling >= SAMPLE_LINEAR ||
           (!(halo->divisor & (halo->divisor - 1)) &&
            to * halo->stride <= 1 << (24 - (how->sampling != SAMPLE_NEAREST)));
}

bool resampling_halo(const Arena *parent, const Resampling *how, int s, int64_t from, int64_t to,
                     sg_halo *halo) {
    enum { MOST_TAPS = 1 << 20, EDGE_PERIODS = 8 };
    if (how->sampling == SAMPLE_WINDOW) {
        *halo = window_halo(&how->windows[s]);
        return true;
    }
    int64_t common = gcd(from, to);
    *halo = (sg_halo){0, from / common - 1, from / common, .divisor = to / common};
    if (how->sampling == SAMPLE_SHARE)
        return true;
    bool is_long = max_of(from, to) > MOST_TAPS;
    if (is_long && !has_short_period(how, s, to, halo)) {
        // The widest filter, the drift of its centre, and the rounding of single precision.
        halo->last = (6 * ceil_div(from, to) + (from >> 22)) * halo->divisor;
        halo->first = -halo->last;
        return true;
    }
    int64_t edge = is_long ? EDGE_PERIODS * halo->divisor : to;
    Axis axis = {arena_scratch(parent), how, s, from, to};
    halo->first = INT64_MAX, halo->last = INT64_MIN;
    for (int64_t place = 0; place < to; place++) {
        place = place == edge ? max_of(edge, to - edge) : place;
        Taps taps = taps_at(&axis, place);
        EACH (tap, taps) {
            int64_t offset = tap->index * halo->divisor - place * halo->stride;
            halo->first = min_of(halo->first, offset + halo->divisor - 1);
            halo->last = max_of(halo->last, offset);
        }
        if (place % 1024 == 1023)
            arena_clear(axis.arena);
    }
    arena_free(axis.arena);
    return halo->first < INT64_MAX;
}

// The taps of a place that this rank holds, by their local indices.
static Taps local_taps(const Axis *axis, const Array *input, int dim, int64_t place) {
    Taps all = taps_at(axis, place), held = {all.at, .capacity = all.count};
    EACH (tap, all)
        if ((tap->index = local_position(input, dim, tap->index)) >= 0)
            held.at[held.count++] = *tap;
    return held;
}

// Where an element of the shard lies among the spatial dimensions of the whole.
static int64_t index_in_plane(const Array *input, int spatial, int64_t offset) {
    int64_t index = 0, stride = 1;
    for (int d = input->dim_count - 1; spatial--; offset /= input->dims[d--]) {
        index += stride * global_position(input, d, offset % input->dims[d]);
        stride *= input->global_dims[d];
    }
    return index;
}

// The taps of one element of the result, as offsets in the input. `axes` has the taps of every
// place of every spatial dimension.
static void combine_taps(Arena *arena, const Resampling *how, Taps *const *axes, const Array *input,
                         const Cursor *at, Taps *taps) {
    int first = input->dim_count - how->spatial;
    Array grid = {.dim_count = how->spatial, .numel = 1};
    for (int s = 0; s < how->spatial; s++)
        grid.numel *= grid.dims[s] = (int64_t)axes[s][at->index[first + s]].count;
    taps->count = 0;
    EACH_ELEMENT(choice, &grid) {
        Cursor source = *at;
        double weight = how->divisor != 0 ? 1 / how->divisor : 1;
        for (int s = 0; s < how->spatial; s++) {
            const Tap *tap = &axes[s][at->index[first + s]].at[choice.index[s]];
            source.index[first + s] = tap->index;
            weight *= tap->weight;
        }
        PUSH(arena, *taps, (Tap){element_at(input, source.index) - input->at, weight});
    }
}

static void keep_largest(const Array *input, Taps *taps) {
    EACH (tap, *taps)
        if (input->at[tap->index] > input->at[taps->at->index] || isnan(input->at[tap->index]))
            taps->at->index = tap->index;
    taps->count = taps->count > 0;
    EACH (tap, *taps)
        tap->weight = 1;
}

void resample(KernelContext *ctx) {
    const Resampling *how = ctx->bound->detail;
    const Array *input = how->backward ? ctx->out : ctx->in;
    const Array *result = how->backward ? ctx->in : ctx->out;
    Taps *axes[MOST_SPATIAL] = {0}, taps = {0};
    for (int s = 0, d = input->dim_count - how->spatial; s < how->spatial; s++, d++) {
        Axis axis = {ctx->arena, how, s, input->global_dims[d], result->global_dims[d]};
        axes[s] = NEW_ARRAY(ctx->arena, Taps, result->dims[d]);
        for (int64_t place = 0; place < result->dims[d]; place++)
            axes[s][place] = local_taps(&axis, input, d, global_position(result, d, place));
    }
    EACH_ELEMENT(at, result) {
        combine_taps(ctx->arena, how, axes, input, &at, &taps);
        if (how->takes_max)
            keep_largest(&ctx->in[how->backward], &taps);
        EACH (tap, taps) {
            if (how->backward)
                input->at[tap->index] += tap->weight * result->at[at.flat];
            else
                result->at[at.flat] += tap->weight * input->at[tap->index];
            if (ctx->bound->rule->result_count > 1)
                ctx->out[1].at[at.flat] = (double)index_in_plane(input, how->spatial, tap->index);
        }
    }
}
