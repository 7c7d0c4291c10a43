// Losses.
#include "ops/infer.h"
#include "ops/promote.h"

// Adds the loss of each element of `frame`, or their sum or mean.
static void add_loss(Inference *in, sg_dtype dtype, const Frame *frame) {
    bool each = argument_is(in->bound, "reduction", "none");
    if (!each)
        frame_mark(in, frame, ~0u, FACTOR_REDUCED, SG_SUM,
                   argument_is(in->bound, "reduction", "mean") ? SG_ADJUST_COUNT : 0);
    add_result(in, dtype, each ? frame : NULL);
}

// What the targets are. The last two are probabilities.
enum { VALUES, DISTRIBUTION, LABELS };

static bool infer_pointwise_loss(Inference *in) {
    Frame frame;
    if (!broadcast_inputs(in, &frame))
        return false;
    if (in->variant == LABELS && shape_of(in, 0) != shape_of(in, 1))
        return refuse(in, "needs a `target` of the same shape as `input`");
    if (in->variant != VALUES)
        in->bound->domains[1] = (Domain)WITHIN(0.05, 0.95);
    add_loss(in, promoted_dtype(in, 0), &frame);
    return true;
}

typedef struct Classes {
    Frame all, samples; // the input's dimensions, and those but the classes
    int dim;
} Classes;

static bool read_classes(Inference *in, Classes *classes) {
    int input = port_of(in->bound, "input"), target = input + 1;
    double smoothing = number_argument(in->bound, "label_smoothing");
    if (!need_rank(in, "input", 1, SG_MAX_DIMS))
        return false;
    if (!(smoothing >= 0 && smoothing <= 1))
        return refuse(in, "needs `label_smoothing` from 0 to 1");
    *classes = (Classes){.all = frame_input(in, input), .dim = rank_of(in, input) > 1};
    for (int d = 0; d < classes->all.count; d++)
        if (d != classes->dim)
            classes->samples.factors[classes->samples.count++] = classes->all.factors[d];
    define(in, "dim", int_value(classes->dim));
    define_channel_shape(in, (int)max_of(classes->all.count, 2));
    bool soft = sg_dtype_is_float(dtype_of(in, target));
    if (!soft && !bound_index(in, target, size_of(in, input, classes->dim)))
        return false;
    if (is_given(in->bound, "weight"))
        in->bound->domains[target + 1] = (Domain)POSITIVE;
    return attach_exactly(in, target, soft ? &classes->all : &classes->samples) &&
           attach_exactly(in, port_of(in->bound, "weight"),
                          &(Frame){1, {classes->all.factors[classes->dim]}});
}

static bool infer_nll_loss(Inference *in) {
    Classes classes;
    if (!read_classes(in, &classes))
        return false;
    frame_mark(in, &classes.all, 1u << classes.dim, FACTOR_REDUCED, SG_SUM, SG_ADJUST_MASK);
    add_loss(in, dtype_of(in, 0), &classes.samples);
    return true;
}

// The variant is true for the gradient.
static bool infer_cross_entropy(Inference *in) {
    Classes classes;
    if (!read_classes(in, &classes))
        return false;
    bool smooths = flag_argument(in->bound, "label_smoothing");
    frame_mark(in, &classes.all, 1u << classes.dim, FACTOR_STAGED, SG_COMPLETE,
               SG_ADJUST_MASK | (smooths ? SG_ADJUST_COUNT : 0));
    if (!in->variant)
        add_loss(in, promoted_dtype(in, 0), &classes.samples);
    else if (!rank_of(in, 0) || attach_exactly(in, 0, &classes.samples))
        add_result(in, dtype_of(in, 0), &classes.all);
    else
        return false;
    define(in, "per_sample", bool_value(rank_of(in, 0) > 0));
    add_statistic(in, "max", SG_MAX, &classes.all, 1);
    add_statistic(in, "sums", SG_SUM, &classes.all, 3);
    return true;
}

#define REDUCTION                                                                                  \
    "size_average: none = None, reduce: none = None, reduction: none|sum|mean = 'mean'"

#define REDUCE                                                                                     \
    "; if reduction is none: result = loss; if not reduction is none: result = sum(loss);"         \
    "if reduction is mean: if not unsharded: result = result / count;"                             \
    "if reduction is mean: if unsharded: result = mean(loss)"

// The meaning comes first among the rest.
#define POINTWISE(op, params, targets, example, ...)                                               \
    {                                                                                              \
        .name = (op), .signature = "input: float, target: float, " params,                         \
        .examples = "f5x6, f5x6 | f5x6, f5x6, reduction='none' |" example,                         \
        .infer = infer_pointwise_loss, .variant = (targets), .meaning = __VA_ARGS__                \
    }

#define CLASS_OPTIONS                                                                              \
    "weight: float = None, size_average: none = None, ignore_index: int = -100,"                   \
    " reduce: none = None, reduction: none|sum|mean = 'mean'"

// `share` is how much each class's log-probability counts in each sample's loss.
#define SMOOTH                                                                                     \
    "if label_smoothing: share = share * (1 - label_smoothing) + label_smoothing / count;"
#define WEIGH "if weight: share = share * reshape(weight, channel_shape);"

#define SHARES                                                                                     \
    "label = unsqueeze(target, dim); share = type_as(eq(positions(input, dim), label), "           \
    "input);" SMOOTH "share = share * ne(label, ignore_index);"

#define SUMS                                                                                       \
    "max = amax(input, dim, true); x = input - max;"                                               \
    "terms = [exp(x), share, where(eq(x, -inf) * eq(share, 0), 0, x) * share];"                    \
    "sums = sum(stack(terms, -1), dim, true); total, shares, picked = unbind(sums, -1);"

// A mean divides by the weight of the targets that are not ignored, which depends on the data.
#define MEAN_AS(sum)                                                                               \
    "counts = ne(target, ignore_index);"                                                           \
    "if weight: counts = counts * index(weight, [where(counts, target, 0)]);"                      \
    "if reduction is mean: result = " sum " / sum(counts)"

static const OpDef ops[] = {
    POINTWISE("mse_loss", REDUCTION, VALUES, "f5x6, f5x6, reduction='sum'",
              "loss = square(input - target)" REDUCE),
    POINTWISE("l1_loss", REDUCTION, VALUES, "f5x6, f5x6, reduction='sum'",
              "loss = abs(input - target)" REDUCE),
    POINTWISE("smooth_l1_loss", REDUCTION ", beta: number = 1", VALUES, "f5x6, f5x6, beta=0.5",
              "gap = abs(input - target); loss = gap;"
              "near = square(clamp(gap, max=beta)) / (2 * beta);"
              "if beta: loss = where(lt(gap, beta), near, gap - beta / 2)" REDUCE),
    POINTWISE("huber_loss", "reduction: none|sum|mean = 'mean', delta: number = 1", VALUES,
              "f5x6, f5x6, delta=0.5",
              "loss = delta * smooth_l1_loss(input, target, reduction='none', beta=delta)" REDUCE),
    POINTWISE(
        "binary_cross_entropy", "weight: float = None, " REDUCTION, LABELS, "f5x6, f5x6, f6",
        "loss = -target * clamp(log(input), -100) - (1 - target) * clamp(log1p(-input), -100);"
        "if weight: loss = loss * weight" REDUCE,
        .domain = WITHIN(0.05, 0.95)),
    POINTWISE(
        "binary_cross_entropy_with_logits",
        "weight: float = None, " REDUCTION ", pos_weight: float = None", LABELS,
        "f5x6, f5x6, f6, pos_weight=f6",
        "hit = target * logsigmoid(input); if pos_weight: hit = hit * pos_weight;"
        "loss = -hit - (1 - target) * logsigmoid(-input); if weight: loss = loss * weight" REDUCE),
    POINTWISE("kl_div",
              "size_average: none = None, reduce: none = None,"
              " reduction: none|sum|mean|batchmean = 'mean', log_target: bool = false",
              DISTRIBUTION, "f5x6, f5x6, reduction='batchmean', log_target=true",
              "if log_target: loss = exp(target) * (target - input);"
              "if not log_target: loss = xlogy(target, target) - target * input" REDUCE,
              .as = "each = kl_div(input, target, reduction='none', log_target=log_target);"
                    "rows = sum(flatten(unsqueeze(atleast_1d(each), 1), 1), 1);"
                    "if reduction is batchmean: result = mean(rows)"),
    {.name = "nll_loss",
     .signature = "input: float, target: index, " CLASS_OPTIONS,
     .examples = "f5x6, i5, reduction='sum' | f5x6, i5, f6, ignore_index=2 |"
                 "f3x5x4, i3x4, reduction='none'",
     .as = MEAN_AS("nll_loss(input, target, weight, ignore_index=ignore_index, reduction='sum')"),
     .infer = infer_nll_loss,
     .rule = "linear input",
     .meaning = SHARES WEIGH "loss = -sum(where(eq(share, 0), 0, share * input), dim)" REDUCE},
    {.name = "cross_entropy",
     .signature = "input: float, target: float, " CLASS_OPTIONS ", label_smoothing: number = 0",
     .examples = "f5x6, p5x6, reduction='sum' | f5x6, p5x6 |"
                 "f5x6, p5x6, f6, reduction='none', label_smoothing=0.1",
     .note = "With a probability for each class.",
     .as = "if reduction is mean: result = mean(cross_entropy(input, target, weight,"
           "    reduction='none', label_smoothing=label_smoothing))",
     .infer = infer_cross_entropy,
     .meaning = "share = type_as(target, input);" SMOOTH WEIGH SUMS
                "loss = squeeze(shares * log(total) - picked, dim)" REDUCE},
    {.name = "cross_entropy",
     .signature = "input: float, target: index, " CLASS_OPTIONS ", label_smoothing: number = 0",
     .examples = "f5x6, i5, reduction='sum' | f5x6, i5, f6, ignore_index=2, label_smoothing=0.1 |"
                 "f3x5x4, i3x4, reduction='none' | f5, i",
     .note = "A mean is the sum, divided by the weight of the targets that are not ignored.",
     .as = MEAN_AS("cross_entropy(input, target, weight, ignore_index=ignore_index,"
                   "              reduction='sum', label_smoothing=label_smoothing)"),
     .infer = infer_cross_entropy,
     .meaning = SHARES WEIGH SUMS "loss = shares * log(total) - picked" REDUCE,
     .gradient = "d_input = cross_entropy_backward(grad, input, target, weight, ignore_index,"
                 "                                 label_smoothing);"
                 "if reduction is none: grad = unsqueeze(grad, dim);" SHARES
                 "terms = -grad * share * log_softmax(input, dim);"
                 "d_weight = sum_to_size(movedim(terms, dim, -1), weight.shape)"},
    {.name = "cross_entropy_backward",
     .signature = "grad: float, input: float, target: index, weight: float = None,"
                  " ignore_index: int = -100, label_smoothing: number = 0",
     .examples = "f, f5x6, i5 | f5, f5x6, i5, f6, 2, 0.1",
     .infer = infer_cross_entropy,
     .variant = true,
     .meaning = SHARES WEIGH SUMS "if per_sample: grad = unsqueeze(grad, dim);"
                                  "result = grad * (shares * exp(x) / total - share)"},
};

FAMILY(loss, "Losses", ops);
