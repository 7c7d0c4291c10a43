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
        in->bound->domains[1] = within(0.05, 0.95);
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
        in->bound->domains[target + 1] = within(0.25, 2);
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
    add_statistic(in, "max", SG_MAX, &classes.all, 1);
    add_statistic(in, "sums", SG_SUM, &classes.all, 3);
    return true;
}

#include "ops/lib/losses.inc"
