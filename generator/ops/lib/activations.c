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

#define ACTIVATION(op, params, ...)                                                                \
    ELEMENTWISE(op, "input: float" params, PROMOTED, .examples = "f5x6", __VA_ARGS__)

#define IN_PLACE ", inplace: bool = false"

#define GRADIENT_OP(op, params, example, ...)                                                      \
    ELEMENTWISE(op, "grad: float, " params, PROMOTED, .examples = (example),                       \
                .rule = "linear grad", __VA_ARGS__)

#define GATE(op, ...)                                                                              \
    {                                                                                              \
        .name = (op), .signature = "input: float, dim: int = -1", .examples = "f5x6 | f6x5, 0",    \
        .infer = infer_gate, __VA_ARGS__                                                           \
    }

// The normal distribution function, or its approximation.
#define GELU_CDF                                                                                   \
    "if approximate is none: cdf = 0.5 + 0.5 * erf(input * 0.7071067811865476);"                   \
    "if approximate is tanh: cdf = 0.5 + 0.5 * tanh(0.7978845608028654 *"                          \
    "                                               (input + 0.044715 * input ** 3));"

static const OpDef ops[] = {
    ELEMENTWISE("relu", "input" IN_PLACE, NUMERIC, .examples = "f5x6 | i5x6",
                .rule = "monotone input", .meaning = "result = clamp(input, 0)",
                .gradient = "d_input = relu_backward(grad, result)"),
    ELEMENTWISE("gelu", "input: float, approximate: none|tanh = 'none'", PROMOTED,
                .examples = "f5x6 | f5x6, approximate='tanh'",
                .meaning = GELU_CDF "result = input * cdf",
                .gradient = "d_input = gelu_backward(grad, input, approximate)"),
    ACTIVATION("silu", IN_PLACE, .meaning = "result = input * sigmoid(input)",
               .gradient = "d_input = silu_backward(grad, input)"),
    UNARY("sigmoid", FLOATING, .rule = "monotone input",
          .meaning = "result = 1 / (1 + exp(-input))",
          .gradient = "d_input = sigmoid_backward(grad, result)"),
    {.name = "relu6",
     .signature = "input: float" IN_PLACE,
     .examples = "f5x6",
     .as = "result = hardtanh(input, 0, 6)"},
    ACTIVATION("hardtanh", ", min_val: number = -1, max_val: number = 1" IN_PLACE,
               .rule = "monotone input", .meaning = "result = clamp(input, min_val, max_val)",
               .gradient = "d_input = grad * logical_and(gt(input, min_val), lt(input, max_val))"),
    ACTIVATION("leaky_relu", ", negative_slope: number = 0.01" IN_PLACE,
               .meaning = "result = where(gt(input, 0), input, input * negative_slope)"),
    {.name = "prelu",
     .signature = "input: float, weight: float",
     .examples = "f3x5x4, f5 | f5x6, f1",
     .infer = infer_prelu,
     .meaning = "result = where(gt(input, 0), input, input * reshape(weight, channel_shape))"},
    ACTIVATION(
        "elu", ", alpha: number = 1" IN_PLACE,
        .meaning =
            "result = where(gt(input, 0), input, alpha * expm1(where(gt(input, 0), 0, input)))"),
    ACTIVATION("celu", ", alpha: number = 1" IN_PLACE,
               .meaning = "result = alpha * elu(input / alpha)"),
    ACTIVATION("selu", IN_PLACE,
               .meaning = "result = 1.0507009873554805 * elu(input, 1.6732632423543772)"),
    ACTIVATION("softplus", ", beta: number = 1, threshold: number = 20",
               .meaning = "x = input * beta;"
                          "result = where(gt(x, threshold), input, log1p(exp(x)) / beta)",
               .gradient = "x = input * beta;"
                           "d_input = where(gt(x, threshold), grad, grad * sigmoid(x))"),
    ACTIVATION("mish", IN_PLACE, .meaning = "result = input * tanh(softplus(input))"),
    ACTIVATION("hardsigmoid", IN_PLACE, .meaning = "result = relu6(input + 3) / 6"),
    ACTIVATION("hardswish", IN_PLACE, .meaning = "result = input * hardsigmoid(input)"),
    ACTIVATION("logsigmoid", "", .aliases = "log_sigmoid", .meaning = "result = -softplus(-input)"),
    ACTIVATION("softsign", "", .meaning = "result = input / (1 + abs(input))"),
    ACTIVATION("tanhshrink", "", .meaning = "result = input - tanh(input)"),
    ACTIVATION("softshrink", ", lambd: number = 0.5",
               .meaning = "result = where(le(abs(input), lambd), 0, input - sign(input) * lambd)"),
    ACTIVATION("hardshrink", ", lambd: number = 0.5",
               .meaning = "result = where(le(abs(input), lambd), 0, input)"),
    ELEMENTWISE("threshold", "input, threshold: number, value: number" IN_PLACE, PROMOTED,
                .examples = "f5x6, 0.25, 2",
                .meaning = "result = where(le(input, threshold), value, input)"),
    GATE("glu", .meaning = "a, b = chunk(input, 2, dim); result = a * sigmoid(b)"),
    GATE("swiglu", .note = "`silu(a) * b`, where `a` and `b` are the halves of `dim`.",
         .meaning = "a, b = chunk(input, 2, dim); result = silu(a) * b"),
    GRADIENT_OP("relu_backward", "output", "f5x6, f5x6",
                .meaning = "result = where(le(output, 0), 0, grad)"),
    GRADIENT_OP("gelu_backward", "input, approximate: none|tanh = 'none'",
                "f5x6, f5x6 | f5x6, f5x6, 'tanh'",
                .meaning = GELU_CDF
                "if approximate is none: slope = 0.3989422804014327 * exp(-0.5 * square(input));"
                "if approximate is tanh: slope = 1.5957691216057308 * cdf * (1 - cdf) *"
                "                                (1 + 0.134145 * square(input));"
                "result = grad * (cdf + input * slope)"),
    GRADIENT_OP("silu_backward", "input", "f5x6, f5x6",
                .meaning = "s = sigmoid(input); result = grad * s * (1 + input * (1 - s))"),
    GRADIENT_OP("sigmoid_backward", "output", "f5x6, f5x6",
                .meaning = "result = grad * output * (1 - output)"),
    GRADIENT_OP("tanh_backward", "output", "f5x6, f5x6",
                .meaning = "result = grad * (1 - square(output))"),
};

FAMILY(activation, "Activations", ops);
