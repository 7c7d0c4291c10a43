// Sorting, scanning and searching. Each needs its dimension whole.
#include "ops/infer.h"
#include "ops/kernel.h"
#include "ops/promote.h"

#include <inttypes.h>
#include <stdlib.h>

static bool frame_lanes(Inference *in, Frame *frame, int *dim) {
    *frame = frame_input(in, 0);
    if (!read_dim(in, "dim", frame->count, dim))
        return false;
    frame_mark(in, frame, 1u << *dim, FACTOR_WHOLE, SG_COMPLETE, 0);
    return true;
}

enum { INDICES_ONLY = 1 };

// With a `k`, only the first so many.
static bool infer_sort(Inference *in) {
    Frame frame;
    int dim;
    if (!frame_lanes(in, &frame, &dim))
        return false;
    if (is_given(in->bound, "k")) {
        int64_t k = int_argument(in->bound, "k"), size = size_of(in, 0, dim).value;
        if (k < 0 || k > size)
            return refuse(in, "needs `k` from 0 to %" PRId64 ", not %" PRId64, size, k);
        if ((k > 1 && !need_fixed(in, size_of(in, 0, dim))) ||
            !need_at_most(in, fixed_size(k), size_of(in, 0, dim)))
            return false;
        frame.factors[dim] = whole_factor(in, fixed_size(k));
    }
    if (in->variant != INDICES_ONLY)
        add_result(in, dtype_of(in, 0), &frame);
    add_result(in, SG_I64, &frame);
    return true;
}

typedef struct Ranked {
    double key;
    int64_t index;
} Ranked;

// NaN is larger than any number.
static int compare_keys(const Ranked *a, const Ranked *b) {
    if (a->key == b->key || (isnan(a->key) && isnan(b->key)))
        return 0;
    return a->key < b->key || isnan(b->key) ? -1 : 1;
}

// Either way, equal keys keep their order.
static int ascending(const void *left, const void *right) {
    const Ranked *a = left, *b = right;
    int order = compare_keys(a, b);
    return order ? order : a->index < b->index ? -1 : 1;
}

static int descending(const void *left, const void *right) {
    int order = compare_keys(right, left);
    return order ? order : ascending(left, right);
}

static void sort(KernelContext *ctx) {
    int dim = (int)int_argument(ctx->bound, "dim");
    const Array *indices = &ctx->out[ctx->bound->rule->result_count - 1];
    Lanes from = lanes_of(ctx->in, dim), to = lanes_of(indices, dim);
    bool descends = flag_argument(ctx->bound, "descending") || flag_argument(ctx->bound, "largest");
    Ranked *ranked = NEW_ARRAY(ctx->arena, Ranked, from.length);
    for (int64_t lane = 0; lane < from.count; lane++) {
        const double *values = ctx->in->at + lane_start(from, lane);
        for (int64_t i = 0; i < from.length; i++)
            ranked[i] = (Ranked){values[i * from.stride], i};
        qsort(ranked, (size_t)from.length, sizeof *ranked, descends ? descending : ascending);
        bool has_gap = from.length && is_gap(ctx, ranked[descends ? 0 : from.length - 1].key);
        for (int64_t i = 0, place = lane_start(to, lane); i < to.length; i++, place += to.stride) {
            ctx->out->at[place] = has_gap ? NAN : ranked[i].key;
            indices->at[place] = has_gap ? NAN : (double)ranked[i].index;
        }
    }
}

// The variant is the reduction. The extremes also give their indices.
static bool infer_scan(Inference *in) {
    Frame frame;
    int dim;
    if (!frame_lanes(in, &frame, &dim))
        return false;
    bool extreme = in->variant == SG_MAX || in->variant == SG_MIN;
    sg_dtype dtype = dtype_of(in, 0);
    add_result(in, extreme ? dtype : read_dtype(in, accumulating_dtype(dtype)), &frame);
    if (extreme)
        add_result(in, SG_I64, &frame);
    return true;
}

static bool infer_reverse_scan(Inference *in) {
    if (!infer_scan(in))
        return false;
    if (!flag_argument(in->bound, "log"))
        pass(in, LINEAR, 0, 1);
    return !flag_argument(in->bound, "log") || sg_dtype_is_float(dtype_of(in, 0)) ||
           refuse(in, "needs a floating-point `input` with `log`");
}

static void scan(KernelContext *ctx) {
    sg_reduction reduction = (sg_reduction)ctx->bound->def->variant;
    Lanes lanes = lanes_of(ctx->in, (int)int_argument(ctx->bound, "dim"));
    bool truncates = !sg_dtype_is_float(ctx->out->dtype);
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        double so_far = reduction_identity(reduction), index = 0;
        for (int64_t i = 0, at = lane_start(lanes, lane); i < lanes.length;
             i++, at += lanes.stride) {
            double x = truncates ? trunc(ctx->in->at[at]) : ctx->in->at[at];
            ctx->out->at[at] = so_far = combine(reduction, so_far, x);
            index = so_far == x || isnan(x) ? (double)i : index;
            if (ctx->bound->rule->result_count > 1)
                ctx->out[1].at[at] = is_gap(ctx, so_far) ? NAN : index;
        }
    }
}

// Each sum is kept as its logarithm: no one shift would suit all the prefixes of a lane.
static void scan_logarithms(KernelContext *ctx) {
    Lanes lanes = lanes_of(ctx->in, (int)int_argument(ctx->bound, "dim"));
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        double so_far = -INFINITY;
        for (int64_t i = 0, at = lane_start(lanes, lane); i < lanes.length;
             i++, at += lanes.stride) {
            double x = ctx->in->at[at], top = combine(SG_MAX, so_far, x);
            ctx->out->at[at] = so_far = isinf(top) ? top : top + log1p(exp(-fabs(so_far - x)));
        }
    }
}

// Each element of the first input is compared with all of the second.
static bool infer_lookup(Inference *in) {
    Frame frame = frame_input(in, 0);
    add_result(in, (sg_dtype)in->variant, &frame);
    return true;
}

static bool infer_bucketize(Inference *in) {
    in->variant = flag_argument(in->bound, "out_int32") ? SG_I32 : SG_I64;
    in->bound->domains[1].ascending = true;
    return need_rank(in, "boundaries", 1, 1) && infer_lookup(in);
}

// Each row of the input has a sequence of its own.
static bool infer_searchsorted(Inference *in) {
    int last = rank_of(in, 0) - 1;
    if (!need_rank(in, "sorted_sequence", 1, SG_MAX_DIMS) ||
        !need_rank(in, "input", last + 1, last + 1))
        return false;
    if (port_of(in->bound, "input") < 0)
        return refuse(in, "looks up a number only in a sequence of one dimension");
    Frame frame = frame_input(in, 0);
    frame.factors[last] = free_factor(in, size_of(in, 1, last));
    add_result(in, flag_argument(in->bound, "out_int32") ? SG_I32 : SG_I64, &frame);
    in->bound->domains[0].ascending = true;
    return attach_exactly(in, 1, &frame);
}

// The variant is SG_BOOL for `isin`, and otherwise it counts the elements that come before.
static void look_up(KernelContext *ctx) {
    bool by_row = input_named(ctx, "sorted_sequence"), finds = ctx->bound->def->variant == SG_BOOL;
    const Array *input = &ctx->in[by_row], *known = &ctx->in[!by_row];
    bool after_equal =
        flag_argument(ctx->bound, "right") || argument_is(ctx->bound, "side", "right");
    bool invert = flag_argument(ctx->bound, "invert");
    int64_t length = by_row ? known->dims[known->dim_count - 1] : known->numel;
    int64_t width = by_row ? input->dims[input->dim_count - 1] : input->numel;
    Ranked *sorted = NEW_ARRAY(ctx->arena, Ranked, length + 1);
    for (int64_t i = 0; i < input->numel; i++) {
        if (i % width == 0) {
            for (int64_t k = 0; k < length; k++)
                sorted[k] = (Ranked){known->at[i / width * length + k], k};
            qsort(sorted, (size_t)length, sizeof *sorted, ascending);
        }
        bool has_gap = length && is_gap(ctx, sorted[length - 1].key);
        Ranked wanted = {input->at[i], after_equal ? INT64_MAX : -1};
        int64_t low = 0, high = length;
        while (low < high) {
            int64_t middle = (low + high) / 2;
            if (ascending(&sorted[middle], &wanted) < 0)
                low = middle + 1;
            else
                high = middle;
        }
        bool found = low < length && sorted[low].key == wanted.key;
        ctx->out->at[i] = has_gap || is_gap(ctx, wanted.key) ? NAN
                          : finds                            ? found != invert
                                                             : (double)low;
    }
}

// With a range given, the counts of shards add up. Otherwise the range is that of all the data.
static bool infer_histc(Inference *in) {
    int64_t bins = int_argument(in->bound, "bins");
    double low = number_argument(in->bound, "min"), high = number_argument(in->bound, "max");
    if (bins < 1)
        return refuse(in, "needs a positive number of `bins`, not %" PRId64, bins);
    if (!(low <= high) || isinf(high - low))
        return refuse(in, "needs a finite range from `min` up to `max`");
    Frame frame = frame_input(in, 0);
    if (low < high)
        frame_mark(in, &frame, ~0u, FACTOR_REDUCED, SG_SUM, 0);
    add_result(in, dtype_of(in, 0), &(Frame){1, {whole_factor(in, fixed_size(bins))}});
    return true;
}

static void histogram(KernelContext *ctx) {
    double low = number_argument(ctx->bound, "min"), high = number_argument(ctx->bound, "max");
    const Array *input = ctx->in;
    if (low == high && input->numel) {
        low = INFINITY, high = -INFINITY;
        for (int64_t i = 0; i < input->numel; i++)
            low = fmin(low, input->at[i]), high = fmax(high, input->at[i]);
    }
    if (low == high)
        low--, high++;
    int64_t bins = ctx->out->numel;
    for (int64_t i = 0; i < input->numel; i++)
        if (input->at[i] >= low && input->at[i] <= high)
            ctx->out->at[min_of(whole_number((input->at[i] - low) * (double)bins / (high - low)),
                                bins - 1)]++;
}

#include "ops/lib/ordering.inc"
