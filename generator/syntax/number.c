// Integers stay integers wherever the result is whole, and overflow is an error: `12 / 4` is 3, and
// `10 / 4` is 2.5. A run-time size is carried as its maximum, with a note of what it varies with.
// For `B: {max: 64}`, `B * 6 / 2` is 192 and varies with B, as 3 * B; `B + 1` and `B / 2` are no
// whole multiples of B, and are refused.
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
        return arena_format(arena, "%" PRId64, value.integer);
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

static Value integer(int64_t number) {
    return (Value){.kind = VALUE_INT, .integer = number};
}

static Value real(double number) {
    return (Value){.kind = VALUE_REAL, .real = number};
}

bool fail_run_size(Diag *diag, Source source, const Formula *size) {
    fail(diag, source, TAG_UNSUPPORTED, "the run-time size `%s` cannot be used here",
         size->table.text);
    return diag_note(diag, "a run-time size may be a whole dimension, or its outermost factor");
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
        *result = integer(0);
        return !integer_overflows(expr, a.integer, b.integer, &result->integer) ||
               fail_overflow(diag, expr);
    }
    *result = real(real_result(expr, value_real(a), value_real(b)));
    return check_real(diag, expr, a, b, *result);
}

// The result must still be a whole multiple of the run-time size.
static bool scale_run_size(Diag *diag, const Expr *expr, Value a, Value b, Value *result) {
    const Formula *size = value_varies(a) ? value_varies(a) : value_varies(b);
    bool divides = is(expr, "div") || is(expr, "floor_divide");
    Size scaled, by = {0};
    if ((is(expr, "mul") ? value_varies(a) && value_varies(b) : !divides || value_varies(b)) ||
        !value_whole(value_varies(a) ? b : a, &by.value) || by.value < 0)
        return fail_run_size(diag, expr->source, size);
    if (divides && !by.value)
        return fail(diag, expr->source, TAG_SHAPE, "division by zero");
    if (!divides)
        scaled = size_mul((Size){size->largest, size}, by);
    else if (!size_divide(value_size(a), by, &scaled) || scaled.varies->table.divisor > 1)
        return fail_run_size(diag, expr->source, size);
    *result = size_value(scaled);
    return scaled.value < INT64_MAX || fail_overflow(diag, expr);
}

bool number_operator(Diag *diag, const Expr *expr, Value left, Value right, Value *result) {
    if (is(expr, "matmul"))
        return fail(diag, expr->source, TAG_SHAPE, "`@` multiplies tensors, not numbers");
    if (value_varies(left) || value_varies(right))
        return scale_run_size(diag, expr, left, right, result);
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
    *result = real(strtod(string, &end));
    return end != string && !*end;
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
        return fail_run_size(diag, call->source,
                             value_varies(first) ? value_varies(first) : value_varies(last));
    double number = value_real(first);
    if (function->of_two) {
        *result = function->of_two(number, value_real(last)) == number ? first : last;
        return true;
    }
    Value exact = real(function->of_one(number));
    if (!function->whole) {
        *result = exact;
        return check_real(diag, call, first, last, exact);
    }
    *result = integer(0);
    return value_whole(first.kind == VALUE_INT ? first : exact, &result->integer) ||
           fail_overflow(diag, call);
}
