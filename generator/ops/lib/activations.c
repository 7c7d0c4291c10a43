// Activations, and the fused gradients of the common ones.
#include "ops/lib/elementwise.h"

// `dim` is made of two halves, which meet element by element.
static bool infer_gate(Inference *in) {
    int dim;
    if (!need_rank(in, "input", 1, SG_MAX_DIMS) || !read_dim(in, "dim", rank_of(in, 0), &dim) ||
        !need_fixed(in, size_of(in, 0, dim)))
        return false;
    Shape half = *shape_of(in, 0);
    if (half.dims[dim] % 2)
        return refuse(in, "needs an even size along `dim`");
    half.dims[dim] /= 2;
    attach(in, 0, dim, whole_factor(in, fixed_size(2)));
    Frame frame = frame_of(in, &half);
    for (int d = 0; d < frame.count; d++)
        attach(in, 0, d, frame.factors[d]);
    add_result(in, dtype_of(in, 0), &frame);
    return true;
}

// One slope, or one for each channel.
static bool infer_prelu(Inference *in) {
    if (!need_rank(in, "weight", 0, 1))
        return false;
    Frame frame = frame_input(in, 0);
    Size slopes = size_of(in, 1, 0);
    if (!is_one(slopes) && !need_same_size(in, size_of(in, 0, 1), slopes, "their channels"))
        return false;
    attach(in, 1, 0, is_one(slopes) ? NO_FACTOR : frame.factors[1]);
    define_channel_shape(in, frame.count);
    add_result(in, dtype_of(in, 0), &frame);
    return true;
}

#include "ops/lib/activations.inc"
