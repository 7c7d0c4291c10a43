// Integers stay integers wherever the result is whole, and overflow is an error: `12 / 4` is 3, and
// `10 / 4` is 2.5. What follows a run-time size must be whole at all its values: for
// `B: {max: 64}`, `B * 6 / 2 + 1` is `3 * B + 1`, and `B / 2` is refused.
#include "syntax/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool value_is_number(Value value) {
    return value.kind == VALUE_INT || value.kind == VALUE_REAL || value.kind == VALUE_BOOL;
}

double value_real(Value number) {
    return number.kind == VALUE_REAL ? number.real : (double)number.integer;
}

bool value_whole(Value value, int64_t *whole) {
    if (value.kind == VALUE_INT)
        *whole = value.integer;
    else if (value.kind == VALUE_REAL && fabs(value.real) < 0x1p63 && fmod(value.real, 1) == 0)
        *whole = (int64_t)value.real;
    else
        return false;
    return true;
}

const char *value_text(Arena *arena, Value value) {
    switch (value.kind) {
    case VALUE_BOOL:
        return value.integer ? "true" : "false";
    case VALUE_INT:
        return size_spelling(arena, value_size(value));
    case VALUE_REAL:
        return arena_format(arena, "%.15g", value.real);
    case VALUE_STRING:
        return arena_format(arena, "the string \"%.60s\"", value.string);
    case VALUE_LIST:
        return "a list";
    case VALUE_TENSOR:
        return "a tensor";
    default:
        return "None";
    }
}

bool fail_run_size(Diag *diag, Source source, const Formula *size) {
    return fail(diag, source, TAG_UNSUPPORTED, "the run-time size `%s` cannot be used here",
                size->table.text);
}

bool diag_help_bounds(Diag *diag) {
    return diag_help(diag, "change a size's `min` or `max`, or bound several together with a dim "
                           "such as `L: {is: past + T, max: 128}`");
}

static bool fail_overflow(Diag *diag, const Expr *expr) {
    return fail(diag, expr->source, TAG_LIMIT, "the result is too large for 64 bits");
}

static bool is(const Expr *expr, const char *name) {
    return strcmp(expr->name, name) == 0;
}

static bool power_overflows(int64_t base, int64_t exponent, int64_t *power) {
    for (*power = 1; exponent; exponent /= 2) {
        if (exponent % 2 && __builtin_mul_overflow(*power, base, power))
            return true;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base))
            return true;
    }
    return false;
}

static bool integer_overflows(const Expr *expr, int64_t a, int64_t b, int64_t *result) {
    if (is(expr, "mul"))
        return __builtin_mul_overflow(a, b, result);
    if (is(expr, "add"))
        return __builtin_add_overflow(a, b, result);
    if (is(expr, "sub"))
        return __builtin_sub_overflow(a, b, result);
    if (is(expr, "pow"))
        return power_overflows(a, b, result);
    if (is(expr, "neg") || b == -1)
        return __builtin_sub_overflow(0, a, result);
    *result = a / b - (a % b != 0 && (a < 0) != (b < 0));
    return false;
}

static double real_result(const Expr *expr, double a, double b) {
    return is(expr, "mul")   ? a * b
           : is(expr, "add") ? a + b
           : is(expr, "sub") ? a - b
           : is(expr, "pow") ? pow(a, b)
           : is(expr, "neg") ? -a
           : is(expr, "div") ? a / b
                             : floor(a / b);
}

// Only an operand that is already infinite, or not a number, may give such a result.
static bool check_real(Diag *diag, const Expr *expr, Value a, Value b, Value result) {
    if (isfinite(result.real) || !isfinite(value_real(a)) || !isfinite(value_real(b)))
        return true;
    return fail(diag, expr->source, TAG_SHAPE, "the result is not a finite, real number");
}

static bool constant_operator(Diag *diag, const Expr *expr, Value a, Value b, Value *result) {
    bool divides = is(expr, "div") || is(expr, "floor_divide");
    if (divides ? value_real(b) == 0 : is(expr, "pow") && value_real(a) == 0 && value_real(b) < 0)
        return fail(diag, expr->source, TAG_SHAPE, "division by zero");
    bool whole = a.kind != VALUE_REAL && b.kind != VALUE_REAL &&
                 !(is(expr, "div") && b.integer != -1 && a.integer % b.integer) &&
                 !(is(expr, "pow") && b.integer < 0);
    if (whole) {
        *result = int_value(0);
        return !integer_overflows(expr, a.integer, b.integer, &result->integer) ||
               fail_overflow(diag, expr);
    }
    *result = real_value(real_result(expr, value_real(a), value_real(b)));
    return check_real(diag, expr, a, b, *result);
}

static bool as_size(Value value, Size *size) {
    *size = (Size){value.integer, value_varies(value)};
    return value.kind == VALUE_BOOL || value_whole(value, &size->value);
}

static bool varying_operator(Diag *diag, const Expr *expr, Value left, Value right, Value *result) {
    const Formula *formula = value_varies(left) ? value_varies(left) : value_varies(right);
    Size a, b, size = fixed_size(1);
    if (!as_size(left, &a) || !as_size(right, &b) ||
        (is(expr, "pow") && (b.varies || b.value < 0 || b.value > SG_MAX_DEGREE))) {
        fail_run_size(diag, expr->source, formula);
        return diag_note(diag, "a number that follows a run-time size must be whole");
    }
    if (is(expr, "div") || is(expr, "floor_divide")) {
        if (!b.value && !b.varies)
            return fail(diag, expr->source, TAG_SHAPE, "division by zero");
        bool rounds = is(expr, "floor_divide") && !b.varies && b.value > 0;
        if (!(rounds ? size_floor_divide(a, b.value, &size) : size_divide(a, b, &size))) {
            fail(diag, expr->source, TAG_UNSUPPORTED,
                 "%s does not divide %s at every run-time size", size_spelling(diag->arena, b),
                 size_spelling(diag->arena, a));
            return !b.varies && diag_help(diag, "give the run-time size a `multiple_of`");
        }
    } else if (is(expr, "pow")) {
        for (int64_t i = 0; i < b.value; i++)
            size = size_mul(size, a);
    } else {
        size = is(expr, "add")   ? size_add(a, b)
               : is(expr, "sub") ? size_sub(a, b)
               : is(expr, "mul") ? size_mul(a, b)
                                 : size_sub(fixed_size(0), a);
    }
    *result = size_value(size);
    return size.value < INT64_MAX ||
           fail(diag, expr->source, TAG_LIMIT,
                "the result is too large: it may reach 2^62, in %d terms of %d run-time sizes",
                MOST_TERMS, SG_MAX_DEGREE);
}

bool number_operator(Diag *diag, const Expr *expr, Value left, Value right, Value *result) {
    if (is(expr, "matmul"))
        return fail(diag, expr->source, TAG_SHAPE, "`@` multiplies tensors, not numbers");
    if (value_varies(left) || value_varies(right))
        return varying_operator(diag, expr, left, right, result);
    return constant_operator(diag, expr, left, right, result);
}

struct NumberFunction {
    const char *name;
    double (*of_one)(double);
    double (*of_two)(double, double); // picks one of them
    bool whole;
};

static double unchanged(double number) {
    return number;
}

const NumberFunction *number_function(const char *name, size_t arg_count) {
    static const NumberFunction functions[] = {
        {"float", .of_one = unchanged},
        {"sqrt", .of_one = sqrt},
        {"log", .of_one = log},
        {"int", .of_one = trunc, .whole = true},
        {"ceil", .of_one = ceil, .whole = true},
        {"floor", .of_one = floor, .whole = true},
        {"min", .of_two = fmin},
        {"max", .of_two = fmax},
    };
    name += strncmp(name, "math.", 5) == 0 ? 5 : 0;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (arg_count == (functions[i].of_one ? 1 : 2) && strcmp(name, functions[i].name) == 0)
            return &functions[i];
    return NULL;
}

static bool real_from_string(const char *string, Value *result) {
    char *end;
    *result = real_value(strtod(string, &end));
    return end != string && !*end;
}

// `min` and `max` need one operand to be the lesser at all run-time sizes.
static bool varying_call(Diag *diag, const Expr *call, const NumberFunction *function, Value first,
                         Value last, Value *result) {
    Size a, b;
    if (!as_size(first, &a) || !as_size(last, &b) || !(function->of_two || function->whole))
        return fail_run_size(diag, call->source, value_varies(value_varies(first) ? first : last));
    if (!size_at_most(a, b) && !size_at_most(b, a)) {
        fail(diag, call->source, TAG_UNSUPPORTED, "%s may be less or more than %s at run time",
             size_spelling(diag->arena, a), size_spelling(diag->arena, b));
        return diag_help_bounds(diag);
    }
    *result = size_value(size_at_most(a, b) == (function->of_two == fmin) ? a : b);
    return true;
}

bool number_call(Diag *diag, const Expr *call, const NumberFunction *function, Value first,
                 Value last, Value *result) {
    if (function->of_one == unchanged && first.kind == VALUE_STRING &&
        real_from_string(first.string, result))
        return true;
    if (!value_is_number(first) || !value_is_number(last))
        return fail(diag, call->source, TAG_SHAPE, "%s cannot take %s", call->name,
                    value_text(diag->arena, value_is_number(first) ? last : first));
    if (value_varies(first) || value_varies(last))
        return varying_call(diag, call, function, first, last, result);
    double number = value_real(first);
    if (function->of_two) {
        *result = function->of_two(number, value_real(last)) == number ? first : last;
        return true;
    }
    Value exact = real_value(function->of_one(number));
    if (!function->whole) {
        *result = exact;
        return check_real(diag, call, first, last, exact);
    }
    *result = int_value(0);
    return value_whole(first.kind == VALUE_INT ? first : exact, &result->integer) ||
           fail_overflow(diag, call);
}
