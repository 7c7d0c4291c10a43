// Arithmetic, element by element.
#include "ops/kernel.h"
#include "ops/lib/elementwise.h"
#include "ops/library.h"
#include "ops/promote.h"

static bool has_bool_input(const Inference *in) {
    for (int port = 0; port < in->rule->input_count; port++)
        if (dtype_of(in, port) == SG_BOOL)
            return true;
    return false;
}

bool infer_elementwise(Inference *in) {
    Frame frame;
    if (!broadcast_inputs(in, &frame))
        return false;
    sg_dtype dtype = promoted_dtype(in, in->variant == SELECTED);
    if (in->variant == NUMERIC && has_bool_input(in) && !in->builder->library->on_shards)
        return refuse(in, "takes no bool tensor");
    if (in->variant == INTEGRAL && sg_dtype_is_float(dtype))
        return refuse(in, "takes only integer and bool operands");
    if (in->variant == FLOATING)
        dtype = floating_dtype(in, dtype);
    else if (in->variant == PREDICATE)
        dtype = SG_BOOL;
    else if (in->variant == LIKE_FIRST)
        dtype = dtype_of(in, 0);
    add_result(in, dtype, &frame);
    in->rule->in_place = true;
    return true;
}

static bool infer_sum_of_two(Inference *in) {
    if (argument(in->bound, "alpha")->kind == VALUE_REAL &&
        !sg_dtype_is_float(promoted_dtype(in, 0)))
        return refuse(in, "needs a whole `alpha` for integer operands");
    return infer_elementwise(in);
}

static bool infer_quotient(Inference *in) {
    int divisor = port_of(in->bound, "other");
    if (divisor >= 0)
        in->bound->domains[divisor] = (Domain)WITHIN(1, 4);
    else if (in->variant != FLOATING && !flag_argument(in->bound, "other") &&
             !sg_dtype_is_float(promoted_dtype(in, 0)))
        return refuse(in, "cannot divide integers by zero");
    return infer_elementwise(in);
}

static bool infer_power(Inference *in) {
    const Value *exponent = argument(in->bound, "exponent");
    bool is_float = sg_dtype_is_float(promoted_dtype(in, 0));
    double power = number_of(exponent);
    if (!is_float && power < 0)
        return refuse(in, "cannot raise integers to a negative power");
    if (exponent->kind == VALUE_TENSOR || power < 0 || power != floor(power))
        for (int port = 0; port < in->rule->input_count; port++)
            in->bound->domains[port] = (Domain)WITHIN(1, 3);
    return infer_elementwise(in);
}

static bool infer_clamp(Inference *in) {
    if (!is_given(in->bound, "min") && !is_given(in->bound, "max"))
        return refuse(in, "needs `min` or `max`");
    return infer_elementwise(in);
}

static double add(const double *x) {
    return x[0] + x[2] * x[1];
}

static double subtract(const double *x) {
    return x[0] - x[2] * x[1];
}

static double multiply(const double *x) {
    return x[0] * x[1];
}

static double divide(const double *x) {
    return x[0] / x[1];
}

static double truncated_rest(const double *x) {
    return fmod(x[0], x[1]);
}

static double floored_rest(const double *x) {
    double rest = fmod(x[0], x[1]);
    return rest != 0 && (rest < 0) != (x[1] < 0) ? rest + x[1] : rest;
}

// The quotient may round up to a whole number, as 1 / 0.1 does; the remainder is exact.
static double floor_divide(const double *x) {
    double rest = fmod(x[0], x[1]), toward_zero = nearbyint((x[0] - rest) / x[1]);
    return x[1] == 0 ? x[0] / x[1] : toward_zero - (rest != 0 && (rest < 0) != (x[1] < 0));
}

static double trunc_divide(const double *x) {
    return trunc(x[0] / x[1]);
}

static double power(const double *x) {
    return pow(x[0], x[1]);
}

static double larger(const double *x) {
    return x[0] > x[1] || isnan(x[0]) ? x[0] : x[1];
}

static double smaller(const double *x) {
    return x[0] < x[1] || isnan(x[0]) ? x[0] : x[1];
}

static double angle(const double *x) {
    return atan2(x[0], x[1]);
}

static double hypotenuse(const double *x) {
    return hypot(x[0], x[1]);
}

static double negate(double x) {
    return -x;
}

static double sign(double x) {
    return (x > 0) - (x < 0);
}

#define SUM_OF_TWO(op, type, ...)                                                                  \
    {                                                                                              \
        .name = (op), .signature = "input: operand, other: operand, *, alpha: number = 1",         \
        .examples = "f5x6, f6 | f5x6, 1.5 | f5x1, f1x6, alpha=2 | i5x6, f6",                       \
        .infer = infer_sum_of_two, .variant = (type), .rule = "linear input+other", __VA_ARGS__    \
    }

#define QUOTIENT(op, ...)                                                                          \
    {                                                                                              \
        .name = (op), .signature = "input: operand, other: operand",                               \
        .examples = "f5x6, f6 | i5x6, 3 | f5x6, -0.75", .infer = infer_quotient, __VA_ARGS__       \
    }

// Equal operands share the gradient.
#define SHARED_GRADIENT(wins)                                                                      \
    "share = where(eq(input, other), grad / 2, grad);"                                             \
    "d_input = masked_fill(share, " wins "(other, input), 0);"                                     \
    "d_other = masked_fill(share, " wins "(input, other), 0)"

#define WITHOUT_NAN(extreme)                                                                       \
    "result = where(isnan(other), input, where(isnan(input), other, " extreme "(input, other)))"

// A bound that is a tensor shares the gradient of a tie, and one that is a number takes it all.
#define BOUND(bound, extreme, beyond)                                                              \
    "if " bound ".dtype: result = " extreme "(result, " bound ");"                                 \
    "if not " bound ".dtype: if not " bound " is None:"                                            \
    "    result = where(" beyond "(result, " bound "), " bound ", result)"

static const OpDef ops[] = {
    SUM_OF_TWO("add", PROMOTED, .formula = add,
               .gradient = "d_input = grad; d_other = grad;"
                           "if not alpha is 1: d_other = grad * alpha"),
    SUM_OF_TWO("sub", NUMERIC, .aliases = "subtract", .formula = subtract,
               .gradient = "d_input = grad; d_other = grad * -alpha"),
    SUM_OF_TWO("rsub", NUMERIC, .meaning = "result = sub(other, input, alpha=alpha)"),
    BINARY("mul", PROMOTED, .aliases = "multiply", .rule = "linear input; linear other",
           .formula = multiply, .gradient = "d_input = grad * other; d_other = grad * input"),
    {.name = "div",
     .aliases = "divide true_divide",
     .signature = "input: operand, other: operand, *, rounding_mode: trunc|floor = None",
     .examples = "f5x6, f6 | i5x6, 2 | 2, f5x6 | i5x6, 3, rounding_mode='floor' |"
                 "i5x6, 3, rounding_mode='trunc'",
     .as = "if rounding_mode is floor: result = floor_divide(input, other);"
           "if rounding_mode is trunc: result = trunc_divide(input, other)",
     .infer = infer_quotient,
     .variant = FLOATING,
     .rule = "linear input",
     .formula = divide,
     .gradient = "d_input = grad / other; d_other = -d_input * result"},
    QUOTIENT("floor_divide", .formula = floor_divide, .gradient = NO_GRADIENT),
    QUOTIENT("trunc_divide", .note = "`div` with `rounding_mode=\"trunc\"`.",
             .formula = trunc_divide, .gradient = NO_GRADIENT),
    QUOTIENT("remainder", .variant = NUMERIC, .formula = floored_rest,
             .gradient = "d_input = grad; d_other = -grad * floor_divide(input, other)"),
    QUOTIENT("fmod", .variant = NUMERIC, .formula = truncated_rest,
             .gradient = "d_input = grad; d_other = -grad * trunc_divide(input, other)"),
    {.name = "pow",
     .signature = "input: operand, exponent: operand",
     .examples = "f5x6, 2 | f5x6, -0.5 | f5x6, f6 | 2, f5x6 | i5x6, 2",
     .infer = infer_power,
     .formula = power,
     .gradient = "if not exponent is 0: d_input = grad * (exponent * input ** (exponent - 1));"
                 "d_exponent = grad * xlogy(result, input)"},
    UNARY("neg", NUMERIC, .aliases = "negative", .rule = "linear input", .unary = negate,
          .gradient = "d_input = -grad"),
    UNARY("abs", NUMERIC, .aliases = "absolute", .unary = fabs,
          .gradient = "d_input = grad * sign(input)"),
    UNARY("sign", PROMOTED, .aliases = "sgn", .unary = sign, .gradient = NO_GRADIENT),
    UNARY("square", NUMERIC, .meaning = "result = input * input",
          .gradient = "d_input = grad * (2 * input)"),
    UNARY("reciprocal", FLOATING, .domain = POSITIVE, .meaning = "result = 1 / input",
          .gradient = "d_input = -grad * square(result)"),
    UNARY("floor", NUMERIC, .unary = floor, .gradient = NO_GRADIENT),
    UNARY("ceil", NUMERIC, .unary = ceil, .gradient = NO_GRADIENT),
    UNARY("trunc", NUMERIC, .aliases = "fix", .unary = trunc, .gradient = NO_GRADIENT),
    ELEMENTWISE("round", "input, *, decimals: int = 0", NUMERIC,
                .examples = "f5x6 | f5x6, decimals=1",
                .as = "if decimals: result = round(input * 10.0 ** decimals) / 10.0 ** decimals",
                .unary = nearbyint, .gradient = NO_GRADIENT),
    ELEMENTWISE("frac", "input: float", PROMOTED, .examples = "f5x6",
                .meaning = "result = input - trunc(input)"),
    OF_TENSORS("maximum", PROMOTED,
               .rule = "monotone input; monotone other; passes max input+other", .formula = larger,
               .gradient = SHARED_GRADIENT("gt")),
    OF_TENSORS("minimum", PROMOTED,
               .rule = "monotone input; monotone other; passes min input+other", .formula = smaller,
               .gradient = SHARED_GRADIENT("lt")),
    OF_TENSORS("fmax", PROMOTED, .meaning = WITHOUT_NAN("maximum")),
    OF_TENSORS("fmin", PROMOTED, .meaning = WITHOUT_NAN("minimum")),
    {.name = "clamp",
     .aliases = "clip",
     .signature = "input, min: operand = None, max: operand = None",
     .examples = "f5x6, -0.5, 0.5 | i5x6, max=2 | f5x6, f6, f5x1",
     .infer = infer_clamp,
     .rule = "monotone input",
     .meaning = "result = input;" BOUND("min", "maximum", "le") ";" BOUND("max", "minimum", "ge")},
    {.name = "clamp_min",
     .signature = "input, min: operand",
     .examples = "f5x6, 0.25",
     .as = "result = clamp(input, min)"},
    {.name = "clamp_max",
     .signature = "input, max: operand",
     .examples = "f5x6, 0.25",
     .as = "result = clamp(input, None, max)"},
    ELEMENTWISE("lerp", "input: float, end: float, weight: operand", PROMOTED,
                .examples = "f5x6, f6, 0.25 | f5x6, f5x6, f5x1", .rule = "linear input+end",
                .meaning = "result = input + weight * (end - input)"),
    ELEMENTWISE("addcmul", "input, tensor1, tensor2, *, value: number = 1", PROMOTED,
                .examples = "f5x6, f6, f5x1, value=0.5",
                .rule = "linear input+tensor1; linear input+tensor2",
                .meaning = "result = input + tensor1 * tensor2 * value"),
    ELEMENTWISE("addcdiv", "input, tensor1, tensor2: float, *, value: number = 1", PROMOTED,
                .examples = "f5x6, f6, f5x1, value=0.5", .rule = "linear input+tensor1",
                .meaning = "result = input + tensor1 / tensor2 * value"),
    OF_TENSORS(
        "atan2", FLOATING, .aliases = "arctan2", .formula = angle,
        .gradient =
            "span = input * input + other * other; scaled = where(eq(span, 0), 0, grad / span);"
            "d_input = scaled * other; d_other = scaled * -input"),
    ELEMENTWISE("hypot", "input: float, other: float", PROMOTED, .examples = "f5x6, f6",
                .formula = hypotenuse,
                .gradient = "d_input = grad * input / result; d_other = grad * other / result"),
};

FAMILY(arithmetic, "Arithmetic", ops);
