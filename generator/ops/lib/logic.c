// Comparisons, logic and selection, element by element.
#include "ops/kernel.h"
#include "ops/lib/elementwise.h"

static double equal(const double *x) {
    return x[0] == x[1];
}

static double less(const double *x) {
    return x[0] < x[1];
}

static double at_most(const double *x) {
    return x[0] <= x[1];
}

static double bits_and(const double *x) {
    return (double)(whole_number(x[0]) & whole_number(x[1]));
}

static double shift_left(const double *x) {
    return x[1] >= 0 && x[1] < 64 ? (double)(int64_t)((uint64_t)whole_number(x[0]) << (int)x[1])
                                  : 0;
}

static double shift_right(const double *x) {
    return floor(ldexp(x[0], x[1] >= 0 && x[1] < 64 ? -(int)x[1] : -64));
}

static double choose(const double *x) {
    return x[0] != 0 ? x[1] : x[2];
}

static double is_zero(double x) {
    return x == 0;
}

static bool infer_bitwise_not(Inference *in) {
    define(in, "is_bool", bool_value(dtype_of(in, 0) == SG_BOOL));
    return infer_elementwise(in);
}

static bool infer_masked_fill(Inference *in) {
    return need_rank(in, "value", 0, 0) && infer_elementwise(in);
}

// Infinities become the largest numbers of the type unless the call says otherwise.
static bool infer_nan_to_num(Inference *in) {
    static const double largest[SG_DTYPE_COUNT] = {[SG_F64] = 0x1.fffffffffffffp1023,
                                                   [SG_F32] = 0x1.fffffep127,
                                                   [SG_F16] = 65504,
                                                   [SG_BF16] = 0x1.fep127,
                                                   [SG_F8E4M3] = 448,
                                                   [SG_F8E5M2] = 57344};
    if (!is_given(in->bound, "posinf"))
        define(in, "posinf", real_value(largest[dtype_of(in, 0)]));
    if (!is_given(in->bound, "neginf"))
        define(in, "neginf", real_value(-largest[dtype_of(in, 0)]));
    return infer_elementwise(in);
}

#define LOGICAL(op, ...)                                                                           \
    ELEMENTWISE(op, "input, other", PREDICATE, .examples = "b5x6, b6 | i5x6, f5x1", __VA_ARGS__)

#define BITWISE(op, ...)                                                                           \
    ELEMENTWISE(op, "input: operand, other: operand", INTEGRAL,                                    \
                .examples = "i5x6, i6 | b5x6, b5x1 | i5x6, 3", __VA_ARGS__)

#define SHIFT(op, ...)                                                                             \
    ELEMENTWISE(op, "input: index, other: operand", INTEGRAL, .examples = "i5x6, 2", __VA_ARGS__)

#define AS_INTEGERS "a = add(input, 0); b = add(other, 0); both = bitwise_and(a, b);"

static const OpDef ops[] = {
    BINARY("eq", PREDICATE, .formula = equal),
    BINARY("ne", PREDICATE, .aliases = "not_equal",
           .meaning = "result = logical_not(eq(input, other))"),
    BINARY("lt", PREDICATE, .aliases = "less", .formula = less),
    BINARY("le", PREDICATE, .aliases = "less_equal", .formula = at_most),
    BINARY("gt", PREDICATE, .aliases = "greater", .meaning = "result = lt(other, input)"),
    BINARY("ge", PREDICATE, .aliases = "greater_equal", .meaning = "result = le(other, input)"),
    UNARY("isnan", PREDICATE, .meaning = "result = ne(input, input)"),
    UNARY("isinf", PREDICATE, .meaning = "result = logical_or(eq(input, inf), eq(input, -inf))"),
    UNARY("isfinite", PREDICATE,
          .meaning = "result = logical_and(lt(input, inf), gt(input, -inf))"),
    ELEMENTWISE("isclose", "input, other, rtol: number = 1e-5, atol: number = 1e-8", PREDICATE,
                .examples = "f5x6, f6, 0.5, 0.25",
                .meaning = "near = le(abs(input - other), atol + rtol * abs(other));"
                           "result = logical_or(eq(input, other), near * isfinite(other))"),
    UNARY("logical_not", PREDICATE, .unary = is_zero),
    LOGICAL("logical_and", .rule = "passes all input+other",
            .meaning = "result = ne(input, 0) * ne(other, 0)"),
    LOGICAL("logical_or", .rule = "passes any input+other",
            .meaning = "result = ne(input, 0) + ne(other, 0)"),
    LOGICAL("logical_xor", .meaning = "result = ne(ne(input, 0), ne(other, 0))"),
    BITWISE("bitwise_and", .formula = bits_and),
    BITWISE("bitwise_or", .meaning = AS_INTEGERS "result = a + b - both"),
    BITWISE("bitwise_xor", .meaning = AS_INTEGERS "result = a + b - 2 * both"),
    {.name = "bitwise_not",
     .signature = "input",
     .examples = "i5x6 | b5x6",
     .infer = infer_bitwise_not,
     .variant = INTEGRAL,
     .meaning = "if is_bool: result = logical_not(input); if not is_bool: result = -1 - input"},
    SHIFT("bitwise_left_shift", .formula = shift_left),
    SHIFT("bitwise_right_shift", .formula = shift_right),
    {.name = "where", .signature = "condition", .infer = refuse_data_dependent},
    ELEMENTWISE("where", "condition: mask, input: operand, other: operand", SELECTED,
                .examples = "b5x6, f5x6, f6 | b5x1, f6, 0.5 | b5x6, 0, f5x6 | b5x6, 1, 2.5",
                .rule = "moves input+other", .formula = choose,
                .gradient = "d_input = where(condition, grad, 0);"
                            "d_other = where(condition, 0, grad)"),
    {.name = "masked_fill",
     .signature = "input, mask: mask, value: operand",
     .examples = "f5x6, b6, 0 | f5x6, b5x6, 1.5 | f5x6, b5x1, f",
     .infer = infer_masked_fill,
     .variant = LIKE_FIRST,
     .rule = "moves input+value",
     .meaning = "result = where(mask, value, input)",
     .gradient = "d_input = masked_fill(grad, mask, 0); d_value = where(mask, grad, 0)"},
    {.name = "nan_to_num",
     .signature = "input, nan: number = 0, posinf: number = None, neginf: number = None",
     .examples = "f5x6",
     .infer = infer_nan_to_num,
     .meaning = "result = where(isnan(input), nan, input);"
                "result = where(eq(input, inf), posinf, where(eq(input, -inf), neginf, result))"},
};

FAMILY(logic, "Comparisons and logic", ops);
