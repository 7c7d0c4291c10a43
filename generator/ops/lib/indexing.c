// Gathers and scatters.
#include "ops/kernel.h"
#include "ops/lib/addressing.h"
#include "ops/notation.h"

#include <inttypes.h>

static bool infer_indexed(Inference *in) {
    return infer_addressed(in, (in->variant & ACCESS) == SPREAD ? "size" : "input",
                           find_named(in->bound, "indices") ? "indices" : "index");
}

// A source may be longer than the index. `unused` and `cropped` are then the difference, as `pad`
// adds it and takes it away.
static bool infer_scatter(Inference *in) {
    int source = port_of(in->bound, "src"), rank = rank_of(in, 0);
    if (!infer_indexed(in))
        return false;
    if (source < 0 || shape_of(in, source) == shape_of(in, 1))
        return true;
    int64_t unused[2 * SG_MAX_DIMS] = {0}, cropped[2 * SG_MAX_DIMS] = {0};
    for (int d = 0, place = 2 * rank - 1; d < rank; d++, place -= 2) {
        unused[place] = size_of(in, source, d).value - size_of(in, 1, d).value;
        cropped[place] = -unused[place];
    }
    define(in, "unused", ints_value(in->arena, unused, 2 * rank));
    define(in, "cropped", ints_value(in->arena, cropped, 2 * rank));
    return true;
}

static bool infer_by_vector(Inference *in) {
    return need_rank(in, "index", 1, 1) && infer_indexed(in);
}

static bool infer_take_along(Inference *in) {
    if (!infer_indexed(in))
        return false;
    for (int d = 0; d < rank_of(in, 0); d++)
        if (d != int_argument(in->bound, "dim") &&
            !need_same_size(in, size_of(in, 0, d), size_of(in, 1, d),
                            "a size (`expand` the smaller)"))
            return false;
    return true;
}

static bool infer_select(Inference *in) {
    in->rule->is_view = true;
    return infer_indexed(in);
}

static bool infer_index_put(Inference *in) {
    return infer_indexed(in) &&
           apply_clauses(in, flag_argument(in->bound, "accumulate") ? "linear input+values"
                                                                    : "moves input+values");
}

static bool infer_embedding(Inference *in) {
    if (!need_rank(in, "weight", 2, 2))
        return false;
    int64_t rows = size_of(in, 1, 0).value, padding = int_argument(in->bound, "padding_idx");
    if (is_given(in->bound, "padding_idx") && (padding < -rows || padding >= rows))
        return refuse(in, "has no row %" PRId64 " for `padding_idx`", padding);
    if (padding < 0 && !need_fixed(in, size_of(in, 1, 0)))
        return false;
    if (padding < 0)
        define(in, "padding_idx", int_value(padding + rows));
    return infer_addressed(in, "weight", "input");
}

static bool infer_one_hot(Inference *in) {
    const Value *classes = argument(in->bound, "num_classes");
    if (classes->integer == -1)
        return refuse_data_dependent(in);
    if (classes->integer < 1)
        return refuse(in, "needs a positive `num_classes`, not %" PRId64, classes->integer);
    Frame frame = frame_input(in, 0);
    int factor = free_factor(in, fixed_size(classes->integer));
    factor_at(in, factor)->adjustments = SG_ADJUST_POSITION;
    add_dim(in, add_result(in, SG_I64, &frame), factor);
    return bound_index(in, 0, fixed_size(classes->integer));
}

static void one_hot(Work *work) {
    int last = work->out->dim_count - 1;
    EACH_ELEMENT(at, work->out) {
        double index = *element_at(work->in, at.index);
        double hit = index == (double)global_position(work->out, last, at.index[last]);
        work->out->at[at.flat] = is_gap(work, index) ? NAN : hit;
    }
}

// Which element of the source lands where depends on all of the mask before it.
static bool infer_masked_scatter(Inference *in) {
    Frame frame = frame_input(in, 0);
    if (dtype_of(in, 0) != dtype_of(in, 2))
        return refuse(in, "needs a `source` of the same type as `input`");
    frame_mark(in, &frame, ~0u, FACTOR_WHOLE, SG_COMPLETE, 0);
    add_result(in, dtype_of(in, 0), &frame);
    return attach_frame(in, 1, rank_of(in, 1), &frame);
}

#define INDEXED(op, params, how, kind, example, ...)                                               \
    {                                                                                              \
        .name = (op), .signature = (params), .examples = (example), .infer = (how),                \
        .variant = (kind), .kernel = access_table, __VA_ARGS__                                     \
    }

#define AT "input, dim: int, index: index"
#define IF_ONE_INDEX(op, rest)                                                                     \
    .as = "if not index.ndim: result = " op "(input, dim, unsqueeze(index, 0)" rest ")"
#define SPREADS .rule = "linear grad"

#define SOURCE_GRADIENT "d_src = gather(grad, dim, index);" TO_SOURCE
#define TO_SOURCE "if unused: d_src = pad(d_src, unused)"

// `own` and `hit` are the slopes of a scattered reduction in its input and in its source. That of a
// product is the product of the other factors, which is no quotient where the factor is zero.
#define SHARES_OF_PRODUCT                                                                          \
    "zero = eq(used, 0); factor = where(zero, 1, used);"                                           \
    "rest = gather(scatter_reduce(input, dim, index, factor, 'prod'), dim, index) / factor;"       \
    "zeros = scatter_add(zeros_like(input, dtype='i64'), dim, index, long(zero));"                 \
    "if reduce is prod: own = scatter_reduce(ones_like(input), dim, index, src, 'prod');"          \
    "if reduce is prod: hit = where(eq(gather(zeros, dim, index), zero), rest, 0);"

#define SHARES_OF_EXTREME                                                                          \
    "best = scatter_reduce(input, dim, index, src, reduce);"                                       \
    "if not reduce is prod: own = type_as(eq(input, best), grad);"                                 \
    "if not reduce is prod: hit = type_as(eq(used, gather(best, dim, index)), grad);"              \
    "if not reduce is prod: grad = grad / scatter_add(own, dim, index, hit);"

static const OpDef ops[] = {
    INDEXED("embedding",
            "input: index, weight, padding_idx: int = None, max_norm: none = None,"
            " norm_type: number = 2, scale_grad_by_freq: bool = false, sparse: bool = false",
            infer_embedding, READ | SLICES,
            "i3x5, f7x4 | i5, f3x4, padding_idx=-1 | i5x3, f4x2, scale_grad_by_freq=true",
            .gradient =
                "if not padding_idx is None:"
                "    grad = grad * unsqueeze(ne(input, padding_idx), -1);"
                "uses = embedding_backward(ones_like(input, dtype='i64'), size(weight, 0), input);"
                "if scale_grad_by_freq: grad = grad / unsqueeze(index(uses, [input]), -1);"
                "d_weight = embedding_backward(grad, weight.shape, input)"),
    INDEXED("gather", AT ", *, sparse_grad: bool = false", infer_indexed, READ | ALONG,
            "f5x6, 1, i5x3 | f5x6, 0, i7x4",
            .gradient = "d_input = gather_backward(grad, input.shape, dim, index)"),
    INDEXED("take_along_dim", "input, indices: index, dim: int", infer_take_along,
            READ | ALONG | WRAPS, "f5x6, i5x3, 1",
            .gradient = "d_input = gather_backward(grad, input.shape, dim, indices)"),
    INDEXED("index_select", AT, infer_by_vector, READ | SLICES, "f5x6, 1, i7 | f5x6, 0, i",
            IF_ONE_INDEX("index_select", ""),
            .gradient = "d_input = index_select_backward(grad, input.shape, dim, index)"),
    INDEXED("select", "input, dim: int, index: int", infer_select, READ | SLICES,
            "f5x6, 1, 2 | b5x6, 0, -1",
            .gradient = "d_input = select_backward(grad, input.shape, dim, index)"),
    INDEXED("index", "input, indices: indices", infer_indexed, READ | ADVANCED,
            "f5x6, [i7] | f3x5x4, [i2x1, None, i3] | f3x5x4, [None, i3, i3]",
            .note =
                "`input[a, :, b]` is `index(input, [a, None, b])`. Kernels also get `dims`, the "
                "dimensions that are indexed.",
            .gradient = "d_input = index_backward(grad, input.shape, indices)"),
    {.name = "take",
     .signature = "input, index: index",
     .examples = "f5x6, i3",
     .as = "result = index(flatten(input), [index])"},
    {.name = "one_hot",
     .signature = "input|tensor: index, num_classes: int = -1",
     .examples = "i5x3, 7",
     .infer = infer_one_hot,
     .kernel = one_hot},
    INDEXED("scatter", AT ", src|value: operand, *, reduce: add|multiply = None", infer_scatter,
            WRITE | ALONG, "f5x6, 1, i5x3, f5x3 | f5x6, 0, i2x6, 1.5 | f5x6, 1, i4x2, f5x3",
            .as = "if reduce is add: result = scatter_add(input, dim, index, src);"
                  "if reduce is multiply: result = scatter_reduce(input, dim, index, src, 'prod')",
            .rule = "moves input+src",
            .gradient = "d_input = scatter(grad, dim, index, 0);" SOURCE_GRADIENT),
    INDEXED("scatter_add", AT ", src: operand", infer_scatter, ADD | ALONG, "f5x6, 1, i5x7, f5x7",
            .rule = "linear input+src", .gradient = "d_input = grad;" SOURCE_GRADIENT),
    INDEXED(
        "scatter_reduce",
        AT ", src: operand, reduce: sum|prod|mean|amax|amin, *, include_self: bool = true",
        infer_scatter, WRITE | ALONG,
        "f5x6, 1, i5x3, f5x3, 'amax' | f5x6, 1, i5x3, f5x3, 'mean' | p5x6, 1, i5x3, p5x3, 'prod' |"
        "f5x6, 1, i5x3, f5x3, 'amin', include_self=false |"
        "f5x6, 1, i5x3, f5x3, 'mean', include_self=false",
        .as = "start = 0; if reduce is prod: start = 1; if reduce is amax: start = -inf;"
              "if reduce is amin: start = inf; base = input; counts = ones_like(input);"
              "if not include_self: base = scatter(input, dim, index, start);"
              "if not include_self: counts = scatter(counts, dim, index, 0);"
              "if not include_self: if not reduce is sum: if not reduce is mean:"
              "    result = scatter_reduce(base, dim, index, src, reduce);"
              "total = scatter_add(base, dim, index, src); if reduce is sum: result = total;"
              "if reduce is mean: result = total / scatter_add(counts, dim, index, 1)",
        .gradient =
            "used = src; if unused: used = pad(src, cropped);" SHARES_OF_PRODUCT SHARES_OF_EXTREME
            "d_input = grad * own; d_src = gather(grad, dim, index) * hit;" TO_SOURCE),
    INDEXED("index_copy", AT ", source", infer_by_vector, WRITE | SLICES,
            "f5x6, 1, i3, f5x3 | f5x6, 0, i, f1x6", IF_ONE_INDEX("index_copy", ", source"),
            .rule = "moves input+source",
            .gradient = "d_input = index_fill(grad, dim, index, 0);"
                        "d_source = index_select(grad, dim, index)"),
    INDEXED("index_add", AT ", source, *, alpha: number = 1", infer_by_vector, ADD | SLICES,
            "f5x6, 1, i7, f5x7 | f5x6, 0, i3, f3x6, alpha=2 | f5x6, 0, i, f1x6",
            IF_ONE_INDEX("index_add", ", source, alpha=alpha"), .rule = "linear input+source",
            .gradient = "d_input = grad; d_source = index_select(grad, dim, index);"
                        "if not alpha is 1: d_source = d_source * alpha"),
    INDEXED("index_fill", AT ", value: operand", infer_by_vector, WRITE | SLICES | WRAPS,
            "f5x6, 1, i3, 1.5 | f5x6, 0, i2, f | f5x6, 0, i, 2",
            IF_ONE_INDEX("index_fill", ", value"), .rule = "moves input+value",
            .gradient = "d_input = index_fill(grad, dim, index, 0); d_value = grad - d_input"),
    INDEXED("select_scatter", "input, src, dim: int, index: int", infer_indexed, WRITE | SLICES,
            "f5x6, f5, 1, -2", .rule = "moves input+src",
            .gradient = "d_input = select_scatter(grad, zeros_like(src), dim, index);"
                        "d_src = select(grad, dim, index)"),
    INDEXED("index_put", "input, indices: indices, values: operand, accumulate: bool = false",
            infer_index_put, WRITE | ADVANCED,
            "f5x6, [i3], f3x6 | f5x6, [i7, i7], f7, true | f5x6, [i3], f6, true",
            .gradient = "if accumulate: d_input = grad;"
                        "if not accumulate: d_input = index_put(grad, indices, 0);"
                        "d_values = index(grad, indices)"),
    {.name = "masked_scatter",
     .signature = "input, mask: mask, source",
     .examples = "f5x3, b3, f15",
     .infer = infer_masked_scatter,
     .rule = "moves input+source",
     .meaning = "chosen = expand_as(mask, input); values = flatten(source);"
                "order = clamp(cumsum(flatten(chosen), 0) - 1, 0, size(values, 0) - 1);"
                "result = where(chosen, reshape(index(values, [order]), input.shape), input)"},
    {.name = "nonzero",
     .aliases = "argwhere",
     .signature = "input, *, as_tuple: bool = false",
     .infer = refuse_data_dependent},
    {.name = "unique",
     .aliases = "unique_consecutive",
     .signature = "input",
     .infer = refuse_data_dependent},
    {.name = "bincount", .signature = "input", .infer = refuse_data_dependent},
    {.name = "masked_select", .signature = "input, mask", .infer = refuse_data_dependent},
    INDEXED("embedding_backward", "grad, size: sizes, index: index", infer_indexed, SPREAD | SLICES,
            "f3x5x4, [7, 4], i3x5", SPREADS),
    INDEXED("gather_backward", "grad, size: sizes, dim: int, index: index", infer_indexed,
            SPREAD | ALONG | WRAPS, "f5x3, [5, 6], 1, i5x3", SPREADS),
    INDEXED("index_select_backward", "grad, size: sizes, dim: int, index: index", infer_by_vector,
            SPREAD | SLICES, "f5x7, [5, 6], 1, i7", SPREADS),
    INDEXED("select_backward", "grad, size: sizes, dim: int, index: int", infer_indexed,
            SPREAD | SLICES, "f5, [5, 6], 1, 2", SPREADS),
    INDEXED("index_backward", "grad, size: sizes, indices: indices", infer_indexed,
            SPREAD | ADVANCED, "f7x6, [5, 6], [i7]", SPREADS),
};

FAMILY(indexing, "Indexing", ops);
