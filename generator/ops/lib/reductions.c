// Reductions over dimensions.
#include "ops/infer.h"
#include "ops/kernel.h"
#include "ops/library.h"
#include "ops/promote.h"

// The frame of the input, whose reduced dimensions the caller marks.
typedef struct Reduced {
    Frame frame;
    unsigned dims;
} Reduced;

// Also defines `kept`: the result's shape as it is with `keepdim`.
static bool read_reduced(Inference *in, Reduced *reduced) {
    Shape kept = *shape_of(in, 0);
    if (!read_dims(in, "dim", kept.dim_count, &reduced->dims))
        return false;
    reduced->frame = frame_input(in, 0);
    for (int d = 0; d < kept.dim_count; d++)
        if (has_bit(reduced->dims, d))
            kept.dims[d] = 1, kept.varies[d] = NULL;
    define(in, "kept", shape_value(in->arena, &kept));
    return true;
}

static void add_reduced(Inference *in, sg_dtype dtype, const Reduced *reduced) {
    int result = add_result(in, dtype, NULL);
    for (int d = 0; d < reduced->frame.count; d++)
        if (!has_bit(reduced->dims, d))
            add_dim(in, result, reduced->frame.factors[d]);
        else if (flag_argument(in->bound, "keepdim"))
            add_dim(in, result, NO_FACTOR);
}

static bool need_elements(Inference *in, unsigned dims) {
    for (int d = 0; d < rank_of(in, 0) && !in->builder->library->on_shards; d++)
        if (has_bit(dims, d) && !size_of(in, 0, d).value)
            return refuse(in, "cannot reduce dimension %d, which is empty", d);
    return true;
}

// The largest of some bools is whether any is true.
static sg_reduction reduction_for(int variant, sg_dtype dtype) {
    if (dtype == SG_BOOL && (variant == SG_MAX || variant == SG_MIN))
        return variant == SG_MAX ? SG_ANY : SG_ALL;
    return variant == SG_AVG ? SG_SUM : (sg_reduction)variant;
}

// The variant is the reduction; SG_AVG is a sum divided by the global count.
static bool infer_reduction(Inference *in) {
    Reduced reduced;
    sg_dtype dtype = dtype_of(in, 0);
    bool extreme = in->variant == SG_MAX || in->variant == SG_MIN;
    if (!read_reduced(in, &reduced) || (extreme && !need_elements(in, reduced.dims)))
        return false;
    if (in->variant == SG_ALL || in->variant == SG_ANY)
        dtype = SG_BOOL;
    else if (!extreme)
        dtype = read_dtype(in, accumulating_dtype(dtype));
    if (in->variant == SG_AVG && !is_inexact(dtype))
        return refuse(in, "needs a floating-point `input` or `dtype`");
    sg_reduction reduction = reduction_for(in->variant, dtype);
    if (dtype == SG_BOOL && (reduction == SG_SUM || reduction == SG_PROD))
        reduction = reduction == SG_SUM ? SG_ANY : SG_ALL;
    frame_mark(in, &reduced.frame, reduced.dims, FACTOR_REDUCED, reduction,
               in->variant == SG_AVG ? SG_ADJUST_COUNT : 0);
    add_reduced(in, dtype, &reduced);
    pass(in, reduction == SG_SUM ? LINEAR : 1u << reduction, 0, 1);
    return true;
}

// Where an element of `full` goes when `dims` are reduced.
static int64_t reduced_offset(const Array *full, unsigned dims, const Cursor *at) {
    int64_t offset = 0;
    for (int d = 0; d < full->dim_count; d++)
        if (!has_bit(dims, d))
            offset = offset * full->dims[d] + at->index[d];
    return offset;
}

static void reduce(KernelContext *ctx) {
    Array *out = ctx->out;
    int variant = ctx->bound->def->variant;
    sg_reduction reduction = reduction_for(variant, out->dtype);
    unsigned dims = dims_argument(ctx->bound, "dims");
    double *terms = NEW_ARRAY(ctx->arena, double, out->numel);
    bool truncates = !sg_dtype_is_float(out->dtype) && out->dtype != SG_BOOL;
    array_fill(out, reduction_identity(reduction));
    EACH_ELEMENT(at, ctx->in) {
        int64_t offset = reduced_offset(ctx->in, dims, &at);
        double x = ctx->in->at[at.flat];
        if (is_gap(ctx, x))
            continue;
        out->at[offset] = combine(reduction, out->at[offset], truncates ? trunc(x) : x);
        terms[offset]++;
    }
    double count = counted_elements(ctx);
    for (int64_t i = 0; i < out->numel; i++)
        if (ctx->has_gaps && !ctx->has_no_terms && terms[i] == 0)
            out->at[i] = NAN;
        else if (variant == SG_AVG)
            out->at[i] /= ctx->has_gaps ? terms[i] : count;
}

// The gradient of a sum, or (variant SG_AVG) of a mean.
static bool infer_spread(Inference *in) {
    Shape shape;
    unsigned dims;
    if (!read_shape(in, "size", 0, &shape) || !read_dims(in, "dim", shape.dim_count, &dims))
        return false;
    Frame frame = frame_of(in, &shape);
    bool keepdim = flag_argument(in->bound, "keepdim");
    int rank = shape.dim_count - (keepdim ? 0 : __builtin_popcount(dims));
    if (!need_rank(in, "grad", rank, rank))
        return false;
    for (int d = 0, own = 0; d < shape.dim_count; own += keepdim || !has_bit(dims, d), d++) {
        if (has_bit(dims, d) && !keepdim)
            continue;
        Size wanted = has_bit(dims, d) ? fixed_size(1) : size_in(&shape, d);
        if (!need_same_size(in, size_of(in, 0, own), wanted, "a size"))
            return false;
        attach(in, 0, own, has_bit(dims, d) ? NO_FACTOR : frame.factors[d]);
    }
    frame_mark(in, &frame, dims, FACTOR_FREE, SG_COMPLETE,
               in->variant == SG_AVG ? SG_ADJUST_COUNT : 0);
    add_result(in, dtype_of(in, 0), &frame);
    return true;
}

static void spread(KernelContext *ctx) {
    unsigned dims = dims_argument(ctx->bound, "dims");
    double count = counted_elements(ctx);
    EACH_ELEMENT(at, ctx->out)
    ctx->out->at[at.flat] = ctx->in->at[reduced_offset(ctx->out, dims, &at)] / count;
}

static bool infer_sum_to_size(Inference *in) {
    Shape shape;
    if (!read_shape(in, "size", 0, &shape))
        return false;
    int extra = rank_of(in, 0) - shape.dim_count;
    if (extra < 0)
        return refuse(in, "cannot add dimensions");
    Frame frame = frame_input(in, 0);
    int result = add_result(in, accumulating_dtype(dtype_of(in, 0)), NULL);
    unsigned dims = (1u << extra) - 1;
    for (int d = 0; d < shape.dim_count; d++) {
        Size from = size_of(in, 0, extra + d), to = size_in(&shape, d);
        bool summed = is_one(to) && !is_one(from);
        if (!summed && !need_same_size(in, from, to, "a size"))
            return false;
        add_dim(in, result, summed ? NO_FACTOR : frame.factors[extra + d]);
        dims |= (unsigned)summed << (extra + d);
    }
    frame_mark(in, &frame, dims, FACTOR_REDUCED, SG_SUM, 0);
    define_dims(in, dims);
    return true;
}

// Reads the reduced dimensions, stages them, and adds one result.
static bool stage(Inference *in, sg_dtype dtype, unsigned adjustments, Reduced *reduced) {
    if (!read_reduced(in, reduced))
        return false;
    frame_mark(in, &reduced->frame, reduced->dims, FACTOR_STAGED, SG_COMPLETE, adjustments);
    add_reduced(in, dtype, reduced);
    return true;
}

static bool infer_logsumexp(Inference *in) {
    Reduced reduced;
    if (!stage(in, floating_dtype(in, dtype_of(in, 0)), 0, &reduced))
        return false;
    add_statistic(in, "max", SG_MAX, &reduced.frame, 1);
    add_statistic(in, "sum", SG_SUM, &reduced.frame, 1);
    return true;
}

static bool infer_variance(Inference *in) {
    Reduced reduced;
    if (is_given(in->bound, "unbiased") && is_given(in->bound, "correction"))
        return refuse(in, "takes `unbiased` or `correction`, not both");
    if (!is_given(in->bound, "correction"))
        define(in, "correction",
               int_value(!is_given(in->bound, "unbiased") || flag_argument(in->bound, "unbiased")));
    if (!stage(in, dtype_of(in, 0), SG_ADJUST_COUNT, &reduced))
        return false;
    add_statistic(in, "sum", SG_SUM, &reduced.frame, 1);
    add_statistic(in, "squares", SG_SUM, &reduced.frame, 1);
    return true;
}

// Only the norms that end in a root need a stage.
static bool infer_norm(Inference *in) {
    Reduced reduced;
    double p = number_argument(in->bound, "p");
    sg_dtype dtype = read_dtype(in, dtype_of(in, 0));
    sg_reduction reduction = !isinf(p) ? SG_SUM : p > 0 ? SG_MAX : SG_MIN;
    bool rooted = p != 0 && p != 1 && !isinf(p);
    define(in, "kind",
           string_value(rooted   ? "root"
                        : p == 0 ? "count"
                                 : sg_reduction_name(reduction)));
    if (!read_reduced(in, &reduced) || (isinf(p) && !need_elements(in, reduced.dims)))
        return false;
    frame_mark(in, &reduced.frame, reduced.dims, rooted ? FACTOR_STAGED : FACTOR_REDUCED,
               rooted ? SG_COMPLETE : reduction, 0);
    add_reduced(in, dtype, &reduced);
    if (rooted)
        add_statistic(in, "sum", SG_SUM, &reduced.frame, 1);
    return true;
}

enum { WITH_VALUES = 16 };

// The variant is SG_MAX or SG_MIN, perhaps WITH_VALUES.
static bool infer_position(Inference *in) {
    Reduced reduced;
    sg_dtype dtype = dtype_of(in, 0);
    int extreme = in->variant & ~WITH_VALUES;
    if (dtype == SG_BOOL && in->variant == extreme)
        return refuse(in, "takes no bool `input`");
    if (!stage(in, in->variant & WITH_VALUES ? dtype : SG_I64, SG_ADJUST_POSITION, &reduced) ||
        !need_elements(in, reduced.dims))
        return false;
    if (in->variant & WITH_VALUES)
        add_reduced(in, SG_I64, &reduced);
    int best = add_statistic(in, "best", reduction_for(extreme, dtype), &reduced.frame, 1);
    int index = add_statistic(in, "index", SG_MIN, &reduced.frame, 1);
    in->rule->ports.at[best].dtype = dtype;
    in->rule->ports.at[index].dtype = SG_I64;
    return true;
}

#include "ops/lib/reductions.inc"
