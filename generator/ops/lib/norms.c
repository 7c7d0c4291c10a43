// Softmax and the norms. Each may have its normalised dimensions split, and then runs in stages.
#include "ops/infer.h"

// Stages dimension `dim` of the first input, whose shape any second one shares.
static bool stage_softmax(Inference *in, Frame *frame) {
    int rank = rank_of(in, 0), dim;
    if (!is_given(in->bound, "dim"))
        define(in, "dim", int_value(rank == 2 || rank > 3));
    sg_dtype dtype = read_dtype(in, dtype_of(in, 0));
    if (!sg_dtype_is_float(dtype))
        return refuse(in, "needs a floating-point `input` or `dtype`");
    *frame = frame_input(in, 0);
    if (!read_dim(in, "dim", rank, &dim) ||
        !attach_exactly(in, port_of(in->bound, "output"), frame))
        return false;
    frame_mark(in, frame, 1u << dim, FACTOR_STAGED, SG_COMPLETE, 0);
    add_result(in, dtype, frame);
    return true;
}

// The variant is true for a gradient, which needs no maximum.
static bool infer_softmax(Inference *in) {
    Frame frame;
    if (!stage_softmax(in, &frame))
        return false;
    if (!in->variant)
        add_statistic(in, "max", SG_MAX, &frame, 1);
    add_statistic(in, "sum", SG_SUM, &frame, 1);
    return true;
}

enum { CENTRED = 1, BACKWARD = 2 };

static bool frame_trailing(Inference *in, Frame *frame) {
    Shape normalised;
    if (!read_shape(in, "normalized_shape", 0, &normalised))
        return false;
    int input = port_of(in->bound, "input"), first = rank_of(in, input) - normalised.dim_count;
    bool fits = normalised.dim_count && first >= 0;
    for (int d = 0; fits && d < normalised.dim_count; d++)
        fits = size_of(in, input, first + d).value == normalised.dims[d];
    if (!fits)
        return refuse(in, "needs `input` to end in `normalized_shape`, which is %s",
                      shape_text(in->arena, &normalised));
    *frame = frame_input(in, input);
    Frame features = {.count = normalised.dim_count};
    for (int d = 0; d < features.count; d++)
        features.factors[d] = frame->factors[first + d];
    unsigned dims = ((1u << features.count) - 1) << first;
    frame_mark(in, frame, dims, FACTOR_STAGED, SG_COMPLETE, SG_ADJUST_COUNT);
    define_dims(in, dims);
    return attach_exactly(in, port_of(in->bound, "grad"), frame) &&
           attach_exactly(in, port_of(in->bound, "weight"), &features) &&
           attach_exactly(in, port_of(in->bound, "bias"), &features);
}

// `layer_norm` and `rms_norm`. Their gradients pack the sums of their last stage together.
static bool infer_trailing_norm(Inference *in) {
    Frame frame;
    int weight = port_of(in->bound, "weight");
    if (!frame_trailing(in, &frame))
        return false;
    if (!is_given(in->bound, "eps"))
        define(in, "eps", real_value(dtype_of(in, 0) == SG_F64 ? 0x1p-52 : 0x1p-23));
    add_result(in, dtype_of(in, 0), &frame);
    if (in->variant & BACKWARD && weight >= 0)
        add_result_like(in, dtype_of(in, weight), weight);
    in->sums_lacking = true;
    if (in->variant & CENTRED)
        add_statistic(in, "sum", SG_SUM, &frame, 1);
    if (in->variant & BACKWARD)
        add_statistic(in, "sums", SG_SUM, &frame, 2 + (in->variant & CENTRED));
    else
        add_statistic(in, "squares", SG_SUM, &frame, 1);
    return true;
}

// Attaches every input but the first, each with one number per channel.
static bool attach_channels(Inference *in) {
    define_channel_shape(in, rank_of(in, 0));
    for (int port = 1; port < in->rule->input_count; port++) {
        if (!need_rank(in, name_of_input(in->bound, port), 1, 1) ||
            !need_same_size(in, size_of(in, 0, 1), size_of(in, port, 0), "their channels"))
            return false;
        in->rule->ports.at[port].dims[0] = in->rule->ports.at[0].dims[1];
    }
    return true;
}

// The variant is the dimensions that are not normalised, one bit each.
static bool infer_channel_norm(Inference *in) {
    bool measures =
        flag_argument(in->bound, "training") || flag_argument(in->bound, "use_input_stats");
    define(in, "measures", bool_value(measures));
    int variance = port_of(in->bound, "running_var");
    if (!need_rank(in, "input", 2 + (in->variant & 1), SG_MAX_DIMS))
        return false;
    if (!measures && (variance < 0 || !is_given(in->bound, "running_mean")))
        return refuse(in, "needs `running_mean` and `running_var` unless it measures its input");
    if (variance >= 0)
        in->bound->domains[variance] = (Domain)POSITIVE;
    Frame frame = frame_input(in, 0);
    unsigned dims = ((1u << frame.count) - 1) & ~(unsigned)in->variant;
    define_dims(in, dims);
    add_result(in, dtype_of(in, 0), &frame);
    if (measures) {
        frame_mark(in, &frame, dims, FACTOR_STAGED, SG_COMPLETE, SG_ADJUST_COUNT);
        add_statistic(in, "sum", SG_SUM, &frame, 1);
        add_statistic(in, "squares", SG_SUM, &frame, 1);
    }
    return attach_channels(in);
}

static bool infer_group_norm(Inference *in) {
    int64_t groups = int_argument(in->bound, "num_groups");
    if (!need_rank(in, "input", 2, SG_MAX_DIMS))
        return false;
    int64_t channels = size_of(in, 0, 1).value, group_size = 1;
    if (groups < 1 || !channels || channels % groups)
        return refuse(in, "needs channels that `num_groups` divides");
    attach(in, 0, 0, free_factor(in, size_of(in, 0, 0)));
    attach(in, 0, 1, free_factor(in, fixed_size(groups)));
    for (int d = 1; d < rank_of(in, 0); d++) {
        Size size = d == 1 ? fixed_size(channels / groups) : size_of(in, 0, d);
        if (!need_fixed(in, size_of(in, 0, d)))
            return false;
        attach(in, 0, d, whole_factor(in, size));
        group_size *= size.value;
    }
    define(in, "width", int_value(channels / groups));
    define(in, "group_size", int_value(group_size));
    add_result_like(in, dtype_of(in, 0), 0);
    return attach_channels(in);
}

#define SOFTMAX(op, ...)                                                                           \
    {                                                                                              \
        .name = (op), .signature = "input, dim: int = None, dtype: dtype = None",                  \
        .examples = "f5x6, 1 | f3x5x4, 0", .infer = infer_softmax, __VA_ARGS__                     \
    }

#define SOFTMAX_BACKWARD(op, statements)                                                           \
    {                                                                                              \
        .name = (op), .signature = "grad: float, output: float, dim: int",                         \
        .examples = "f5x6, f5x6, 1", .infer = infer_softmax, .variant = true,                      \
        .meaning = (statements)                                                                    \
    }

#define SOFTMAX_GRADIENT "d_input = softmax_backward(grad, result, dim)"
#define SHIFTED "max = amax(input, dim, true); x = input - max; sum = sum(exp(x), dim, true);"
#define AFFINE "if weight: result = result * weight; if bias: result = result + bias"

#define PER_CHANNEL                                                                                \
    "if weight: weight = reshape(weight, channel_shape);"                                          \
    "if bias: bias = reshape(bias, channel_shape);" AFFINE

#define CHANNEL_NORM                                                                               \
    COUNT_IF_VARYING                                                                               \
    "sum = sum(input, dims, true); if measures: x = input - sum / count;"                          \
    "if not measures: x = input - reshape(running_mean, channel_shape);"                           \
    "squares = sum(square(x), dims, true); if measures: variance = squares / count;"               \
    "if not measures: variance = reshape(running_var, channel_shape);"                             \
    "result = x * rsqrt(variance + eps);" PER_CHANNEL

#define STATISTICS                                                                                 \
    "running_mean: float = None, running_var: float = None, weight: float = None,"                 \
    " bias: float = None,"

// The gradient of a norm of `x`, whose `sums` are those of x * x and x * g, and perhaps of g.
#define NORM_BACKWARD(sums, centred)                                                               \
    "g = grad; if weight: g = grad * weight;"                                                      \
    "sums = stack([sum(square(x), dims, true), sum(x * g, dims, true)" sums "], -1);"              \
    "means = sums / count; r = rsqrt(select(means, -1, 0) + eps);"                                 \
    "dx = r * (g" centred " - x * square(r) * select(means, -1, 1));"                              \
    "result = dx; if weight: result = [dx, sum_to_size(grad * x * r, weight.shape)]"

#define NORM_GRADIENT(op)                                                                          \
    "if weight: d_input, d_weight = " op "(grad, input, normalized_shape, weight, eps);"           \
    "if not weight: d_input = " op "(grad, input, normalized_shape, None, eps)"

#define NORM_BACKWARD_OP(op, kind, statements)                                                     \
    {                                                                                              \
        .name = (op),                                                                              \
        .signature = "grad: float, input: float, normalized_shape: sizes, weight: float = None,"   \
                     " eps: number = None",                                                        \
        .examples = "f5x6, f5x6, [6], f6 | f3x5x4, f3x5x4, [5, 4]",                                \
        .note = "The gradient of `input` and, if there is one, that of `weight`.",                 \
        .infer = infer_trailing_norm, .variant = (kind) | BACKWARD, .meaning = (statements)        \
    }

static const OpDef ops[] = {
    SOFTMAX("softmax", .meaning = SHIFTED "result = exp(x) / sum", .gradient = SOFTMAX_GRADIENT),
    SOFTMAX("log_softmax", .meaning = SHIFTED "result = x - log(sum)",
            .gradient = "d_input = log_softmax_backward(grad, result, dim)"),
    SOFTMAX("safe_softmax", .aliases = "_safe_softmax",
            .note = "As `softmax`, but a row that is all `-inf` gives zeros.",
            .meaning =
                "max = amax(input, dim, true); e = exp(input - where(eq(max, -inf), 0, max));"
                "sum = sum(e, dim, true); result = e / where(eq(sum, 0), 1, sum)",
            .gradient = SOFTMAX_GRADIENT),
    {.name = "softmin",
     .signature = "input, dim: int = None, dtype: dtype = None",
     .examples = "f5x6, 1",
     .as = "result = softmax(-input, dim, dtype)"},
    {.name = "layer_norm",
     .signature = "input: float, normalized_shape: sizes, weight: float = None, bias: float = None,"
                  " eps: number = 1e-5",
     .examples = "f5x6, [6], f6, f6 | f3x5x4, [5, 4]",
     .infer = infer_trailing_norm,
     .variant = CENTRED,
     .meaning =
         "sum = sum(input, dims, true); x = input - sum / count;"
         "squares = sum(square(x), dims, true); result = x * rsqrt(squares / count + eps);" AFFINE,
     .gradient = NORM_GRADIENT("layer_norm_backward") "; d_bias = grad"},
    {.name = "rms_norm",
     .signature = "input: float, normalized_shape: sizes, weight: float = None, eps: number = None",
     .examples = "f5x6, [6], f6 | f3x5x4, [5, 4], eps=0.1",
     .infer = infer_trailing_norm,
     .meaning =
         "squares = sum(square(input), dims, true);"
         "result = input * rsqrt(squares / count + eps); if weight: result = result * weight",
     .gradient = NORM_GRADIENT("rms_norm_backward")},
    {.name = "batch_norm",
     .signature = "input: float, " STATISTICS
                  " training: bool = false, momentum: number = 0.1, eps: number = 1e-5",
     .examples = "f3x5x4, f5, f5, f5, f5 | f3x5x4, None, None, f5, training=true",
     .note = "It never updates the running statistics.",
     .infer = infer_channel_norm,
     .variant = 2,
     .meaning = CHANNEL_NORM},
    {.name = "instance_norm",
     .signature = "input: float, " STATISTICS
                  " use_input_stats: bool = true, momentum: number = 0.1, eps: number = 1e-5",
     .examples = "f3x5x4, weight=f5, bias=f5",
     .infer = infer_channel_norm,
     .variant = 3,
     .meaning = CHANNEL_NORM},
    {.name = "group_norm",
     .signature = "input: float, num_groups: int, weight: float = None, bias: float = None,"
                  " eps: number = 1e-5",
     .examples = "f3x6x4, 3, f6, f6",
     .infer = infer_group_norm,
     .meaning =
         "groups = reshape(input, [size(input, 0), size(input, 1) // width, group_size]);"
         "result = reshape(layer_norm(groups, [group_size], eps=eps), input.shape);" PER_CHANNEL},
    {.name = "normalize",
     .signature = "input: float, p: number = 2, dim: ints = 1, eps: number = 1e-12",
     .examples = "f5x6",
     .as = "result = input / clamp(norm(input, p, dim, true), eps)"},
    {.name = "cosine_similarity",
     .signature = "x1: float, x2: float, dim: int = 1, eps: number = 1e-8",
     .examples = "f5x6, f5x6",
     .as = "both = x1 * x2; a = clamp(norm(expand_as(x1, both), 2, dim), eps);"
           "result = sum(both, dim) / (a * clamp(norm(expand_as(x2, both), 2, dim), eps))"},
    SOFTMAX_BACKWARD("softmax_backward",
                     "sum = sum(grad * output, dim, true); result = output * (grad - sum)"),
    SOFTMAX_BACKWARD("log_softmax_backward",
                     "sum = sum(grad, dim, true); result = grad - exp(output) * sum"),
    NORM_BACKWARD_OP("layer_norm_backward", CENTRED,
                     "sum = sum(input, dims, true); x = input - sum / count;" NORM_BACKWARD(
                         ", sum(g, dims, true)", " - select(means, -1, 2)")),
    NORM_BACKWARD_OP("rms_norm_backward", 0, "x = input;" NORM_BACKWARD("", "")),
};

FAMILY(norm, "Softmax and norms", ops);
