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
        in->bound->domains[variance] = within(0.25, 2);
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
    int64_t space[SG_MAX_DIMS] = {2, 3, 4, 5, 6, 7};
    define(in, "space", ints_value(in->arena, space, rank_of(in, 0) - 2));
    define_dims(in, (2u << rank_of(in, 0)) - 4); // of a group, once the channels are two dimensions
    define(in, "width", int_value(channels / groups));
    define(in, "group_size", int_value(group_size));
    add_result_like(in, dtype_of(in, 0), 0);
    return attach_channels(in);
}

#include "ops/lib/norms.inc"
