// Ops that gather from a table or an image: bags of rows, points on a grid, and patches.
#include "ops/kernel.h"
#include "ops/lib/resampling.h"

#include <inttypes.h>

// `b l, v d -> b d`, or with offsets, which every rank reads in full, `n, v d, e! -> b d`.
static bool infer_bags(Inference *in) {
    int offsets = port_of(in->bound, "offsets"), rank = offsets < 0 ? 2 : 1;
    if (!need_rank(in, "input", rank, rank) || !need_rank(in, "weight", 2, 2) ||
        !need_rank(in, "offsets", 1, 1))
        return false;
    if (!argument_is(in->bound, "mode", "sum"))
        return refuse(in, "takes `per_sample_weights` only in the mode \"sum\"");
    Size rows = size_of(in, 1, 0);
    int64_t padding = int_argument(in->bound, "padding_idx");
    if (is_given(in->bound, "padding_idx") && (padding < -rows.value || padding >= rows.value))
        return refuse(in, "has no row %" PRId64 " for `padding_idx`", padding);
    if (padding < 0 && !need_fixed(in, rows))
        return false;
    Frame ids = frame_input(in, 0), table = frame_input(in, 1);
    Frame bags = {2, {ids.factors[0], table.factors[1]}};
    frame_mark(in, &table, 1, FACTOR_REDUCED, SG_SUM, SG_ADJUST_MASK);
    frame_mark(in, &ids, 1u << (rank - 1), FACTOR_REDUCED, SG_SUM,
               offsets < 0 ? 0 : SG_ADJUST_POSITION);
    if (offsets >= 0) {
        Size count = size_of(in, offsets, 0);
        if (flag_argument(in->bound, "include_last_offset")) {
            if (!need_fixed(in, count) || !(count.value-- || refuse(in, "needs a last offset")))
                return false;
        }
        bags.factors[0] = free_factor(in, count);
        frame_mark(in, &bags, 1, FACTOR_FREE, SG_COMPLETE, SG_ADJUST_MASK);
        in->bound->domains[offsets] =
            (Domain){true, 0, (double)least_size(size_of(in, 0, 0)) + 1, .ascending = true};
    }
    add_result(in, dtype_of(in, 1), &bags);
    return bound_index(in, 0, rows) &&
           attach_exactly(in, port_of(in->bound, "per_sample_weights"), &ids);
}

static void sum_bags(KernelContext *ctx) {
    const Array *ids = ctx->in, *table = &ctx->in[1], *offsets = input_named(ctx, "offsets");
    const Array *shares = input_named(ctx, "per_sample_weights");
    int64_t width = table->dims[1], rows = table->global_dims[0], started = 0;
    int64_t padding = is_given(ctx->bound, "padding_idx")
                          ? (int_argument(ctx->bound, "padding_idx") + rows) % rows
                          : -1;
    EACH_ELEMENT(at, ids) {
        double id = ids->at[at.flat];
        if (!(id >= 0 && id < (double)rows)) {
            ctx->error = is_gap(ctx, id) ? ctx->error : "an index is out of range";
            continue;
        }
        while (offsets && started < offsets->numel &&
               offsets->at[started] <= (double)global_position(ids, 0, at.flat))
            started++;
        int64_t bag = offsets ? local_position(ctx->out, 0, started - 1) : at.index[0];
        int64_t row = (int64_t)id == padding ? -1 : local_position(table, 0, (int64_t)id);
        for (int64_t d = 0; bag >= 0 && row >= 0 && d < width; d++)
            accumulate(ctx, &ctx->out->at[bag * width + d],
                       table->at[row * width + d] * (shares ? shares->at[at.flat] : 1));
    }
}

// `n c h! w!, n i j 2! -> n c i j`. The variant is true for the gradient.
static bool infer_grid_sample(Inference *in) {
    int input = in->variant, grid = input + 1, rank = rank_of(in, input);
    if (!need_rank(in, "input", 4, 5) || !need_rank(in, "grid", rank, rank) ||
        !need_same_dtypes(in, 0, in->rule->input_count))
        return false;
    Frame image = frame_input(in, input), points = image, samples = image;
    frame_mark(in, &image, ~3u, FACTOR_WHOLE, SG_COMPLETE, 0);
    for (int d = 2; d < rank; d++) {
        if (!size_of(in, input, d).value)
            return refuse(in, "needs spatial dimensions that are not empty");
        points.factors[d - 1] = samples.factors[d] = free_factor(in, size_of(in, grid, d - 1));
    }
    points.factors[rank - 1] = whole_factor(in, fixed_size(rank - 2));
    add_result(in, dtype_of(in, 0), in->variant ? &image : &samples);
    if (in->variant)
        add_result(in, dtype_of(in, 0), &points);
    in->sums_lacking = true;
    return attach_exactly(in, grid, &points) && attach_exactly(in, in->variant - 1, &samples);
}

// What a point takes from one pixel along one dimension, and the slope of that in its coordinate.
typedef struct GridTap {
    int64_t index;
    double weight, slope;
} GridTap;

// Brings a position into the image as `padding_mode` says, and multiplies `*slope` by its slope.
static double padded_position(const BoundCall *bound, double x, double size, double *slope) {
    if (argument_is(bound, "padding_mode", "zeros"))
        return x;
    double low = flag_argument(bound, "align_corners") ? 0 : -0.5, span = size - 1 - 2 * low;
    if (argument_is(bound, "padding_mode", "reflection") && span > 0) {
        double offset = remainder(x - low, 2 * span);
        *slope *= offset < 0 ? -1 : 1;
        x = low + fabs(offset);
    }
    *slope *= x > 0 && x < size - 1;
    return fmax(0, fmin(x, size - 1));
}

// Bicubic sampling pads each pixel that it reads, and the others the point. Returns the count.
static int grid_taps(const BoundCall *bound, double coordinate, double size, GridTap taps[4]) {
    int reach = argument_is(bound, "mode", "bicubic") ? 2 : 1, count = 0;
    double slope = (size - flag_argument(bound, "align_corners")) / 2;
    double x = coordinate * slope + (size - 1) / 2;
    if (isnan(x)) {
        *taps = (GridTap){0, NAN, NAN};
        return 1;
    }
    x = reach == 2 ? x : padded_position(bound, x, size, &slope);
    if (argument_is(bound, "mode", "nearest"))
        x = nearbyint(x), slope = 0;
    for (int i = 1 - reach; i <= reach; i++) {
        double pixel = floor(x) + i, distance = x - pixel;
        pixel = reach == 2 ? padded_position(bound, pixel, size, &(double){0}) : pixel;
        if (pixel >= 0 && pixel < size)
            taps[count++] = reach == 2
                                ? (GridTap){(int64_t)pixel, cubic_weight(distance, -0.75),
                                            slope * cubic_slope(distance, -0.75)}
                                : (GridTap){(int64_t)pixel, 1 - fabs(distance), i ? slope : -slope};
    }
    return count;
}

static void sample_grid(KernelContext *ctx) {
    bool backward = ctx->bound->def->variant;
    const Array *input = &ctx->in[backward], *grid = input + 1,
                *samples = backward ? ctx->in : ctx->out;
    int spatial = input->dim_count - 2;
    EACH_ELEMENT(at, samples) {
        int64_t point = at.index[0];
        for (int s = 0; s < spatial; s++)
            point = point * samples->dims[2 + s] + at.index[2 + s];
        int64_t last = (point + 1) * spatial - 1; // coordinates start with the innermost dimension
        GridTap taps[MOST_SPATIAL][4];
        Array choices = {.dim_count = spatial, .numel = 1};
        for (int s = 0; s < spatial; s++)
            choices.numel *= choices.dims[s] =
                grid_taps(ctx->bound, grid->at[last - s], (double)input->dims[2 + s], taps[s]);
        EACH_ELEMENT(choice, &choices) {
            Cursor pixel = at;
            double weight = 1, slopes[MOST_SPATIAL] = {1, 1, 1};
            for (int s = 0; s < spatial; s++) {
                const GridTap *tap = &taps[s][choice.index[s]];
                pixel.index[2 + s] = tap->index;
                weight *= tap->weight;
                for (int t = 0; t < spatial; t++)
                    slopes[t] *= t == s ? tap->slope : tap->weight;
            }
            double value = *element_at(input, pixel.index), *sample = &samples->at[at.flat];
            if (!backward) {
                *sample += weight * value;
                continue;
            }
            *element_at(ctx->out, pixel.index) += weight * *sample;
            for (int s = 0; s < spatial; s++)
                ctx->out[1].at[last - s] += slopes[s] * value * *sample;
        }
    }
}

// `n c h! w! -> n (c k!) l!`, or for `fold`, whose variant is true, the other way. Along the height
// it defines `kh`, `dh`, `ph` and `sh`, and `down`, the number of places; likewise along the width.
static bool infer_patches(Inference *in) {
    static const char *const names[2][5] = {{"kh", "dh", "ph", "sh", "down"},
                                            {"kw", "dw", "pw", "sw", "across"}};
    int64_t sizes[2], extents[2], places = 1;
    Window windows[2];
    int channel = rank_of(in, 0) - 3 + in->variant;
    if (!need_rank(in, "input", 3 - in->variant, 4 - in->variant) ||
        !read_spatial(in, "kernel_size", 2, 1, NULL, sizes) ||
        !read_windows(in, 2, sizes, NULL, windows) ||
        (in->variant && !read_spatial(in, "output_size", 2, 1, NULL, extents)))
        return false;
    for (int s = 0; s < 2; s++) {
        Size extent = in->variant ? fixed_size(extents[s]) : size_of(in, 0, channel + 1 + s), count;
        if (!need_fixed(in, extent) || !count_places(in, &windows[s], extent, false, &count))
            return false;
        int64_t values[] = {sizes[s], windows[s].dilation, windows[s].before, windows[s].stride,
                            count.value};
        for (size_t i = 0; i < COUNT_OF(values); i++)
            define(in, names[s][i], int_value(values[i]));
        places = saturating_mul(places, count.value);
    }
    define(in, "batched", bool_value(channel));
    Size channels = size_of(in, 0, channel), patch = fixed_size(sizes[0] * sizes[1]);
    if (in->variant &&
        (!need_fixed(in, channels) || !need_same_size(in, size_of(in, 0, channel + 1),
                                                      fixed_size(places), "the number of patches")))
        return false;
    if (in->variant && !size_divide(channels, patch, &channels))
        return refuse(in, "needs channels that the area of `kernel_size` divides");
    int result = add_result(in, dtype_of(in, 0), NULL);
    for (int d = 0; d <= channel; d++) {
        int factor = free_factor(in, d < channel ? size_of(in, 0, d) : channels);
        attach(in, 0, d, factor);
        add_dim(in, result, factor);
    }
    attach(in, in->variant ? 0 : result, channel, whole_factor(in, patch));
    for (int s = 0; s <= in->variant; s++)
        add_dim(in, result, whole_factor(in, fixed_size(in->variant ? extents[s] : places)));
    return true;
}

#include "ops/lib/sampling.inc"
