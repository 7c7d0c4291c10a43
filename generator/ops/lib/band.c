// A band comes from `tril` and `triu`, or from comparing *ramps*: integer tensors whose elements
// are linear in the indices of their last two dimensions, the row i and the column j.
//
//     keys = arange(T)                  j
//     queries = unsqueeze(keys, 1)      i
//     near = gt(keys, queries - 128)    j - i + 128 > 0, so j - i >= -127
//     mask = near & le(keys, queries)   -127 <= j - i <= 0
//
// Anything else is taken to be true anywhere, which is always safe.
#include "ops/lib/band.h"

#include "base/numbers.h"
#include "ops/values.h"

#include <math.h>
#include <string.h>

// How many ops are looked at, since a graph may reach one in very many ways.
enum { MOST_VISITS = 128 };

typedef struct Ramp {
    double row, column, offset; // the offset is NaN for a tensor that is no ramp
} Ramp;

static const Ramp NO_RAMP = {0, 0, NAN};
static const Band ANYWHERE = {-INFINITY, INFINITY};

static bool is_op(const Op *op, const char *name) {
    return op->call->bound->def->file && !strcmp(op->call->bound->def->name, name);
}

static Size size_from_end(const Tensor *tensor, int back) {
    int dim = tensor->shape->dim_count - back;
    return dim < 0 ? fixed_size(1) : size_in(tensor->shape, dim);
}

static bool same_matrices(const Tensor *a, const Tensor *b) {
    return same_size(size_from_end(a, 1), size_from_end(b, 1)) &&
           same_size(size_from_end(a, 2), size_from_end(b, 2));
}

// Whether its result has the elements of its input, in order or broadcast.
static bool keeps_elements(const Op *op) {
    return op->call->rule->kind == SG_VIEW || is_op(op, "expand") || is_op(op, "to") ||
           (is_op(op, "slice") && op->operands[0]->shape == op->operands[1]->shape);
}

static Ramp ramp_of(const Tensor *tensor, int *visits);

static Ramp ramp_of_operand(const Op *op, const char *name, int *visits) {
    int port = port_of(op->call->bound, name);
    const Value *number = argument(op->call->bound, name);
    if (port >= 0)
        return ramp_of(op->operands[port], visits);
    return number->kind == VALUE_INT && !number->varies ? (Ramp){0, 0, number_of(number)} : NO_RAMP;
}

// `input + times * other`
static Ramp ramp_of_sum(const Op *op, double times, int *visits) {
    Ramp a = ramp_of_operand(op, "input", visits), b = ramp_of_operand(op, "other", visits);
    return (Ramp){a.row + times * b.row, a.column + times * b.column, a.offset + times * b.offset};
}

// `positions[batch, queries]`, where the positions count up along each row. Negative indices would
// count from the end.
static Ramp ramp_of_lookup(const Op *op, int *visits) {
    if ((int)op->inputs.count != 1 + op->operands[0]->shape->dim_count)
        return NO_RAMP;
    Ramp table = ramp_of(op->operands[0], visits),
         at = ramp_of(op->operands[op->inputs.count - 1], visits);
    if (table.row != 0 || table.column != 1 || at.row < 0 || at.column < 0 || at.offset < 0)
        return NO_RAMP;
    return (Ramp){at.row, at.column, at.offset + table.offset};
}

static Ramp ramp_of(const Tensor *tensor, int *visits) {
    const Op *op = tensor->producer;
    if (!op || (tensor->dtype != SG_I64 && tensor->dtype != SG_I32) || ++*visits > MOST_VISITS)
        return NO_RAMP;
    const BoundCall *bound = op->call->bound;
    Ramp ramp = NO_RAMP;
    if (is_op(op, "arange") && !value_varies(*argument(bound, "start")))
        ramp = (Ramp){0, is_one(size_from_end(tensor, 1)) ? 0 : number_argument(bound, "step"),
                      number_argument(bound, "start")};
    else if (is_op(op, "add") || is_op(op, "sub"))
        ramp =
            ramp_of_sum(op, (is_op(op, "add") ? 1 : -1) * scale_argument(bound, "alpha"), visits);
    else if (is_op(op, "index"))
        ramp = ramp_of_lookup(op, visits);
    else if (keeps_elements(op))
        ramp = ramp_of(op->operands[0], visits);
    // Nothing this small can wrap around, or has been rounded.
    if (ramp.offset != trunc(ramp.offset) || fabs(ramp.offset) > 0x1p30 ||
        ramp.column != trunc(ramp.column) || fabs(ramp.row) > 1 || fabs(ramp.column) > 1)
        return NO_RAMP;
    if (op->call->rule->kind != SG_VIEW || same_matrices(op->operands[0], tensor))
        return ramp;
    // A row has become a column, or the reverse.
    bool turns = same_size(size_from_end(op->operands[0], 1), size_from_end(tensor, 2)) &&
                 same_size(size_from_end(op->operands[0], 2), size_from_end(tensor, 1)) &&
                 (is_one(size_from_end(tensor, 1)) || is_one(size_from_end(tensor, 2)));
    return turns ? (Ramp){ramp.column, ramp.row, ramp.offset} : NO_RAMP;
}

// Where `sign * ramp <= most`.
static Band band_below(Ramp ramp, double sign, double most) {
    double room = most - sign * ramp.offset;
    if (isnan(room) || ramp.column == 0 || ramp.row != -ramp.column || fabs(ramp.column) != 1)
        return ANYWHERE;
    return sign * ramp.column > 0 ? (Band){-INFINITY, room} : (Band){-room, INFINITY};
}

static Band band_of_both(Band a, Band b) {
    return (Band){fmax(a.low, b.low), fmin(a.high, b.high)};
}

static Band band_of_comparison(const Op *op, bool truth, int *visits) {
    double sign = (is_op(op, "lt") || is_op(op, "le")) == truth ? 1 : -1;
    double most = (is_op(op, "lt") || is_op(op, "gt")) == truth ? -1 : 0;
    const Op *left = port_of(op->call->bound, "input") ? NULL : op->operands[0]->producer;
    if (!left || !is_op(left, "abs") || sign < 0)
        return band_below(ramp_of_sum(op, -1, visits), sign, most);
    Ramp inside = ramp_of(left->operands[0], visits), limit = ramp_of_operand(op, "other", visits);
    most += limit.row == 0 && limit.column == 0 ? limit.offset : NAN;
    return band_of_both(band_below(inside, 1, most), band_below(inside, -1, most));
}

// Of `tril` or `triu`, at any run-time size. Where it is false is known only if its input is a
// constant.
static Band band_of_triangle(const Op *op, bool truth) {
    const Op *source = op->operands[0]->producer;
    Size diagonal = size_argument(op->call->bound, "diagonal");
    const Value *fill =
        source && !source->inputs.count ? argument(source->call->bound, "fill_value") : NULL;
    if (!truth && (!fill || value_varies(*fill) || number_of(fill) == 0))
        return ANYWHERE;
    return is_op(op, "tril") == truth ? (Band){-INFINITY, (double)diagonal.value - !truth}
                                      : (Band){(double)least_size(diagonal) + !truth, INFINITY};
}

// Where the mask can be `truth`, once it is broadcast to `shaped`.
static Band find_band(const Tensor *mask, bool truth, const Tensor *shaped, int *visits) {
    const Op *op = mask->producer;
    if (!op || !same_matrices(mask, shaped) || (!truth && mask->dtype != SG_BOOL) ||
        ++*visits > MOST_VISITS)
        return ANYWHERE;
    if (is_op(op, "lt") || is_op(op, "le") || is_op(op, "gt") || is_op(op, "ge"))
        return band_of_comparison(op, truth, visits);
    if (mask->dtype == SG_BOOL && (is_op(op, "logical_not") || is_op(op, "bitwise_not")))
        return find_band(op->operands[0], !truth, mask, visits);
    bool is_triangle = is_op(op, "tril") || is_op(op, "triu");
    Band band = is_triangle ? band_of_triangle(op, truth) : ANYWHERE;
    bool needs_all = truth ? is_triangle || is_op(op, "logical_and") || is_op(op, "bitwise_and")
                           : is_op(op, "logical_or") || is_op(op, "bitwise_or");
    for (size_t i = 0; (needs_all || keeps_elements(op)) && i < op->inputs.count; i++)
        band = band_of_both(band, find_band(op->inputs.at[i], truth, mask, visits));
    return band;
}

// Where a mask that is added to the scores can be more than -inf.
static Band find_finite(const Tensor *mask, const Tensor *shaped, int *visits) {
    const Op *op = mask->producer;
    if (!op || !same_matrices(mask, shaped) || !sg_dtype_is_float(mask->dtype) ||
        sg_dtype_size(mask->dtype) < 2 || ++*visits > MOST_VISITS)
        return ANYWHERE;
    const BoundCall *bound = op->call->bound;
    if (is_op(op, "masked_fill") && number_argument(bound, "value") == -INFINITY)
        return band_of_both(find_finite(op->operands[0], mask, visits),
                            find_band(op->operands[1], false, mask, visits));
    bool keeps_true = number_argument(bound, "other") == -INFINITY;
    if (is_op(op, "where") && (keeps_true || number_argument(bound, "input") == -INFINITY))
        return find_band(op->operands[0], keeps_true, mask, visits);
    return keeps_elements(op) ? find_finite(op->operands[0], mask, visits) : ANYWHERE;
}

Band band_of(const Tensor *mask) {
    return mask->dtype == SG_BOOL ? find_band(mask, true, mask, &(int){0})
                                  : find_finite(mask, mask, &(int){0});
}
