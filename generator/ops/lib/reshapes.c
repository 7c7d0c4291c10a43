// Ops that keep the elements in their order and change only the shape.
//
// The rule is the common refinement of the two shapes. From the front, the two current dimensions
// share their greatest common divisor as a factor. Where that is 1, the shortest runs of dimensions
// with equally many elements share what they can from their inner ends, and the rest stays whole.
// From [12, 8] to [16, 6], the fronts share 4. Then 3 and 4 share nothing, so the runs are [3, 8]
// and [4, 6], whose ends share 2. The rule is `(4 3!) (4! 2) -> (4 4!) (3! 2)`.
#include "ops/infer.h"
#include "ops/kernel.h"
#include "ops/library.h"

#include <inttypes.h>

// One side of a reshape, while the factors that both sides share are taken from it.
typedef struct ReshapeSide {
    int port;
    Shape left;                 // what remains of each dimension
    RuleDim inner[SG_MAX_DIMS]; // the factors taken from the inside of each, innermost first
    int front;                  // the dimensions before it are used up
} ReshapeSide;

static bool is_spent(const ReshapeSide *side, int dim) {
    return is_one(size_in(&side->left, dim));
}

static void skip_spent(ReshapeSide *side) {
    while (side->front < side->left.dim_count && is_spent(side, side->front))
        side->front++;
}

// A factor of both: the greatest fixed one, times the rest of either if that divides the other.
static Size common_factor(Size a, Size b) {
    Size common = fixed_size(gcd(size_grain(a), size_grain(b))), rests[2], quotient;
    if (!size_divide(a, fixed_size(size_grain(a)), &rests[0]) ||
        !size_divide(b, fixed_size(size_grain(b)), &rests[1]))
        return same_size(a, b) ? a : fixed_size(1);
    for (int i = 0; i < 2; i++)
        if (rests[i].varies && size_divide(rests[!i], rests[i], &quotient))
            return size_mul(common, rests[i]);
    return common;
}

static void take_factor(ReshapeSide *side, int dim, Size factor) {
    Size rest;
    size_divide(size_in(&side->left, dim), factor, &rest);
    shape_set(&side->left, dim, rest);
}

// False when the dimensions at the front have no factor in common.
static bool share_outer(Inference *in, ReshapeSide sides[2]) {
    Size common = common_factor(size_in(&sides[0].left, sides[0].front),
                                size_in(&sides[1].left, sides[1].front));
    if (is_one(common))
        return false;
    int factor = free_factor(in, common);
    for (ReshapeSide *side = sides; side < sides + 2; side++) {
        attach(in, side->port, side->front, factor);
        take_factor(side, side->front, common);
    }
    return true;
}

// The dimensions up to `ends` are the shortest runs from the fronts with equally many elements.
static void find_run(const ReshapeSide sides[2], int ends[2]) {
    Size counts[2] = {fixed_size(1), fixed_size(1)};
    ends[0] = sides[0].front, ends[1] = sides[1].front;
    for (bool more = true; more;) {
        bool has_more[] = {ends[0] < sides[0].left.dim_count, ends[1] < sides[1].left.dim_count};
        int s = !has_more[0] || (has_more[1] && counts[1].value < counts[0].value);
        if (has_more[s])
            counts[s] = size_mul(counts[s], size_in(&sides[s].left, ends[s]++));
        more = has_more[s] && !same_size(counts[0], counts[1]);
    }
}

// Takes common factors from the inner ends of the runs. What is left between them stays whole.
static void share_inner(Inference *in, ReshapeSide sides[2], const int ends[2]) {
    for (int last[2] = {ends[0] - 1, ends[1] - 1}, count = 0; count < SG_MAX_DIMS; count++) {
        for (int s = 0; s < 2; s++)
            while (last[s] > sides[s].front && is_spent(&sides[s], last[s]))
                last[s]--;
        Size common =
            common_factor(size_in(&sides[0].left, last[0]), size_in(&sides[1].left, last[1]));
        if (is_one(common))
            break;
        int factor = free_factor(in, common);
        for (int s = 0; s < 2; s++) {
            RuleDim *inner = &sides[s].inner[last[s]];
            inner->factors[inner->count++] = factor;
            take_factor(&sides[s], last[s], common);
        }
    }
    for (int s = 0; s < 2; s++)
        for (ReshapeSide *side = &sides[s]; side->front < ends[s]; side->front++) {
            int dim = side->front;
            if (!is_spent(side, dim))
                attach(in, side->port, dim, whole_factor(in, size_in(&side->left, dim)));
            for (int i = side->inner[dim].count; i--;)
                attach(in, side->port, dim, side->inner[dim].factors[i]);
        }
}

// With no elements, only the leading dimensions that are equal correspond.
static void pair_empty(Inference *in, int result, const Shape *shape) {
    bool paired = true;
    for (int d = 0; d < shape->dim_count; d++) {
        paired &= d < rank_of(in, 0) && same_size(size_of(in, 0, d), size_in(shape, d));
        int factor = (paired ? free_factor : whole_factor)(in, size_in(shape, d));
        attach(in, result, d, factor);
        attach(in, 0, d, paired ? factor : NO_FACTOR);
    }
}

static bool starts_with_one(const Inference *in, const ReshapeSide *side, const Shape *shape) {
    return side->front < shape->dim_count && is_one(size_in(shape, side->front)) &&
           !in->rule->ports.at[side->port].dims[side->front].count;
}

static Size elements_in(const Shape *shape, int first, int end) {
    Size product = fixed_size(1);
    for (int d = first; d < end; d++)
        product = size_mul(product, size_in(shape, d));
    return product;
}

static Size all_elements(const Shape *shape) {
    return elements_in(shape, 0, shape->dim_count);
}

// The rule is the common refinement of the two shapes.
static bool reshape_to(Inference *in, const Shape *shape) {
    const Shape *from = shape_of(in, 0);
    Size count = all_elements(from);
    if (count.value == INT64_MAX)
        return refuse_as(in, TAG_LIMIT, "would pass the limit of %d terms in %d run-time sizes",
                         MOST_TERMS, SG_MAX_DEGREE);
    if (!same_size(all_elements(shape), count))
        return refuse_as(in, shape_numel(shape) == shape_numel(from) ? TAG_UNSUPPORTED : TAG_SHAPE,
                         "cannot turn %s into %s", shape_spelling(in->arena, from),
                         shape_spelling(in->arena, shape));
    ReshapeSide sides[2] = {{.left = *from},
                            {.port = add_result(in, dtype_of(in, 0), NULL), .left = *shape}};
    for (int d = 0; d < shape->dim_count; d++)
        add_dim(in, sides[1].port, NO_FACTOR);
    mark_view(in);
    in->rule->in_place = true;
    in->rule->kind = SG_VIEW;
    if (!shape_numel(shape)) {
        pair_empty(in, sides[1].port, shape);
        return true;
    }
    for (;;) {
        while (starts_with_one(in, &sides[0], from) && starts_with_one(in, &sides[1], shape)) {
            int factor = free_factor(in, fixed_size(1));
            attach(in, sides[0].port, sides[0].front++, factor);
            attach(in, sides[1].port, sides[1].front++, factor);
        }
        skip_spent(&sides[0]), skip_spent(&sides[1]);
        if (sides[0].front == from->dim_count && sides[1].front == shape->dim_count)
            return true;
        int ends[2];
        if (share_outer(in, sides)) {
            for (ReshapeSide *side = sides; side < sides + 2; side++)
                side->front += is_spent(side, side->front);
        } else {
            find_run(sides, ends);
            share_inner(in, sides, ends);
        }
    }
}

// Works out a size of -1, so that `shape` has as many elements as `whole`.
static bool fill_open_size(Inference *in, Shape *shape, const Shape *whole) {
    int open = -1;
    for (int d = 0; d < shape->dim_count; d++)
        if (shape->dims[d] == -1) {
            if (open >= 0)
                return refuse(in, "can work out only one size of -1");
            shape->dims[open = d] = 1;
        }
    if (open < 0)
        return true;
    Size known = all_elements(shape), total = all_elements(whole), rest;
    if (!size_divide(total, known, &rest))
        return refuse_as(
            in, known.value && total.value % known.value == 0 ? TAG_UNSUPPORTED : TAG_SHAPE,
            "cannot work out -1: %s elements do not make rows of %s",
            size_spelling(in->arena, total), size_spelling(in->arena, known));
    if (!need_at_most(in, fixed_size(0), rest))
        return false;
    shape_set(shape, open, rest);
    return true;
}

static bool infer_reshape(Inference *in) {
    Shape shape;
    return read_shape(in, "shape", -1, &shape) && fill_open_size(in, &shape, shape_of(in, 0)) &&
           reshape_to(in, &shape);
}

// Puts `middle` in the place of the input's dimensions from `first` up to `end`.
static bool splice(Inference *in, int first, int end, const Shape *middle) {
    const Shape *from = shape_of(in, 0);
    Shape shape = {.dim_count = from->dim_count - (end - first) + middle->dim_count};
    if (shape.dim_count > SG_MAX_DIMS)
        return refuse_rank(in);
    for (int d = 0; d < shape.dim_count; d++) {
        int after = d - first - middle->dim_count;
        Size size = d < first   ? size_in(from, d)
                    : after < 0 ? size_in(middle, d - first)
                                : size_in(from, end + after);
        shape.dims[d] = size.value, shape.varies[d] = size.varies;
    }
    return reshape_to(in, &shape);
}

static bool infer_flatten(Inference *in) {
    int first, last, rank = rank_of(in, 0);
    if (!read_dim(in, "start_dim", rank, &first) || !read_dim(in, "end_dim", rank, &last))
        return false;
    if (first > last)
        return refuse(in, "needs `start_dim` to come no later than `end_dim`");
    Shape merged = {.dim_count = 1};
    shape_set(&merged, 0, elements_in(shape_of(in, 0), first, last + 1));
    return splice(in, first, rank ? last + 1 : 0, &merged);
}

static bool infer_unflatten(Inference *in) {
    int dim;
    Shape sizes;
    if (!need_rank(in, "input", 1, SG_MAX_DIMS) || !read_dim(in, "dim", rank_of(in, 0), &dim) ||
        !read_shape(in, "sizes", -1, &sizes))
        return false;
    Size size = size_of(in, 0, dim);
    if (!fill_open_size(in, &sizes, &(Shape){1, {size.value}, {size.varies}}))
        return false;
    if (!sizes.dim_count || all_elements(&sizes).value != size.value)
        return refuse(in, "needs `sizes` whose product is %s, not %s",
                      size_spelling(in->arena, size), shape_spelling(in->arena, &sizes));
    return splice(in, dim, dim + 1, &sizes);
}

static bool infer_unsqueeze(Inference *in) {
    int dim;
    return read_dim(in, "dim", rank_of(in, 0) + 1, &dim) &&
           splice(in, dim, dim, &(Shape){.dim_count = 1, .dims = {1}});
}

// By the global shape: a dimension that is 1 only on some rank stays.
static bool infer_squeeze(Inference *in) {
    unsigned dims;
    if (!read_dims(in, "dim", rank_of(in, 0), &dims))
        return false;
    if (is_given(in->bound, "dim") && !argument(in->bound, "dim")->list.count)
        dims = 0; // where a reduction takes an empty list for all
    Shape shape = {0};
    for (int d = 0; d < rank_of(in, 0); d++) {
        Size size = size_of(in, 0, d);
        if (has_bit(dims, d) && is_one(size))
            continue;
        shape.dims[shape.dim_count] = size.value;
        shape.varies[shape.dim_count++] = size.varies;
    }
    return reshape_to(in, &shape);
}

// The variant is the least number of dimensions. A third is added at the end, the others in front.
static bool infer_at_least(Inference *in) {
    const Shape *from = shape_of(in, 0);
    if (from->dim_count >= in->variant)
        return reshape_to(in, from);
    Shape shape = {.dim_count = in->variant, .dims = {1, 1, 1}};
    for (int d = 0, first = from->dim_count == 1; d < from->dim_count; d++)
        shape.dims[first + d] = from->dims[d], shape.varies[first + d] = from->varies[d];
    return reshape_to(in, &shape);
}

static bool infer_for_each(Inference *in) {
    const Value *given = argument(in->bound, "tensors");
    Value *results = NEW_ARRAY(in->arena, Value, given->list.count);
    for (size_t i = 0; i < given->list.count; i++)
        if (!APPLY(in->builder, &results[i], in->bound->def->name, given->list.at[i]))
            return false;
    in->answer = (Value){.kind = VALUE_LIST, .list = {results, given->list.count}};
    return true;
}

#include "ops/lib/reshapes.inc"
