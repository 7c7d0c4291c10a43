// Mathematical functions, element by element.
#include "ops/lib/elementwise.h"

#include <math.h>

static double x_log_y(const double *x) {
    return x[0] == 0 && !isnan(x[1]) ? 0 : x[0] * log(x[1]);
}

// A function of the C library. The gradient's expression comes first among the rest.
#define LIBM(op, function, ...)                                                                    \
    UNARY(op, FLOATING, .unary = (function), .gradient = "d_input = " __VA_ARGS__)

#define INCREASING .rule = "monotone input"

static const OpDef ops[] = {
    LIBM("exp", exp, "grad * result", INCREASING),
    LIBM("exp2", exp2, "grad * result * 0.6931471805599453", INCREASING),
    LIBM("expm1", expm1, "grad * (result + 1)", INCREASING),
    LIBM("log", log, "grad / input", .domain = POSITIVE),
    LIBM("log2", log2, "grad / (input * 0.6931471805599453)", .domain = POSITIVE),
    LIBM("log10", log10, "grad / (input * 2.302585092994046)", .domain = POSITIVE),
    LIBM("log1p", log1p, "grad / (input + 1)", .domain = POSITIVE),
    LIBM("sqrt", sqrt, "grad / (2 * result)", .domain = POSITIVE),
    UNARY("rsqrt", FLOATING, .domain = POSITIVE, .meaning = "result = 1 / sqrt(input)",
          .gradient = "d_input = grad * (-0.5 * result ** 3)"),
    LIBM("sin", sin, "grad * cos(input)"),
    LIBM("cos", cos, "grad * -sin(input)"),
    LIBM("tan", tan, "grad * (1 + square(result))", .domain = WITHIN(-1.25, 1.25)),
    LIBM("asin", asin, "grad * rsqrt(1 - square(input))", .aliases = "arcsin",
         .domain = WITHIN(-0.9, 0.9)),
    LIBM("acos", acos, "grad * -rsqrt(1 - square(input))", .aliases = "arccos",
         .domain = WITHIN(-0.9, 0.9)),
    LIBM("atan", atan, "grad / (1 + square(input))", .aliases = "arctan", INCREASING),
    LIBM("sinh", sinh, "grad * cosh(input)", INCREASING),
    LIBM("cosh", cosh, "grad * sinh(input)"),
    LIBM("tanh", tanh, "tanh_backward(grad, result)", INCREASING),
    LIBM("asinh", asinh, "grad * rsqrt(square(input) + 1)", .aliases = "arcsinh", INCREASING),
    LIBM("acosh", acosh, "grad * rsqrt(square(input) - 1)", .aliases = "arccosh",
         .domain = WITHIN(1.25, 4)),
    LIBM("atanh", atanh, "grad / (1 - square(input))", .aliases = "arctanh",
         .domain = WITHIN(-0.9, 0.9)),
    LIBM("erf", erf, "grad * (1.1283791670955126 * exp(-square(input)))", INCREASING),
    LIBM("erfc", erfc, "grad * (-1.1283791670955126 * exp(-square(input)))"),
    UNARY("logit", FLOATING, .domain = WITHIN(0.1, 0.9),
          .meaning = "result = log(input / (1 - input))"),
    ELEMENTWISE("xlogy", "input: operand, other: operand", FLOATING,
                .examples = "f5x6, 2.5 | 2, p6", .formula = x_log_y,
                .gradient = "d_input = xlogy(grad, other); d_other = grad * input / other"),
    ELEMENTWISE("logaddexp", "input: float, other: float", PROMOTED, .examples = "f5x6, f6",
                .meaning = "top = maximum(input, other);"
                           "result = where(isinf(top), top, top + log1p(exp(-abs(input - other))))",
                .gradient = "d_input = grad * sigmoid(input - other);"
                            "d_other = grad * sigmoid(other - input)"),
};

FAMILY(function, "Mathematical functions", ops);
