// Vectors and matrices, as far as they need no solver.
#include "ops/infer.h"
#include "ops/library.h"

static bool infer_cross(Inference *in) {
    Frame frame;
    int dim = 0, threes = 0;
    if (!need_rank(in, "other", rank_of(in, 0), rank_of(in, 0)) || !need_same_dtypes(in, 0, 2) ||
        !broadcast_inputs(in, &frame))
        return false;
    for (int d = 0; d < frame.count; d++)
        if (size_of(in, 0, d).value == 3)
            dim = d, threes++;
    if (!is_given(in->bound, "dim") && threes != 1)
        return refuse(in, "needs `dim`");
    if (!is_given(in->bound, "dim"))
        define(in, "dim", int_value(dim));
    if (!read_dim(in, "dim", frame.count, &dim))
        return false;
    for (int port = 0; port < 2; port++)
        if (!need_same_size(in, size_of(in, port, dim), fixed_size(3), "the length of a vector"))
            return false;
    frame_mark(in, &frame, 1u << dim, FACTOR_WHOLE, SG_COMPLETE, 0);
    add_result(in, dtype_of(in, 0), &frame);
    return true;
}

static bool infer_multi_dot(Inference *in) {
    const Value *tensors = argument(in->bound, "tensors");
    if (tensors->list.count < 2)
        return refuse(in, "needs at least 2 tensors");
    in->answer = tensors->list.at[0];
    for (size_t i = 1; i < tensors->list.count; i++)
        if (!APPLY(in->builder, &in->answer, "matmul", in->answer, tensors->list.at[i]))
            return false;
    return true;
}

// Each block is padded to the full width.
static bool infer_block_diag(Inference *in) {
    const Value *tensors = argument(in->bound, "tensors");
    size_t count = tensors->list.count;
    Value *rows = NEW_ARRAY(in->arena, Value, count);
    Size amounts[2] = {0};
    for (size_t i = 0; i < count; i++) {
        if (rank_of(in, (int)i) > 2)
            return refuse(in, "takes tensors of at most 2 dimensions");
        if (!APPLY(in->builder, &rows[i], "atleast_2d", tensors->list.at[i]))
            return false;
        amounts[1] = size_add(amounts[1], size_in(rows[i].tensor->shape, 1));
    }
    for (size_t i = 0; i < count; i++) {
        Size width = size_in(rows[i].tensor->shape, 1);
        amounts[1] = size_sub(amounts[1], width);
        if (!APPLY(in->builder, &rows[i], "pad", rows[i], sizes_value(in->arena, amounts, 2)))
            return false;
        amounts[0] = size_add(amounts[0], width);
    }
    return APPLY(in->builder, &in->answer, "cat", list_value(rows, count));
}

// The columns are the flattened grid. The first vector varies slowest.
static bool infer_cartesian_prod(Inference *in) {
    const Value *tensors = argument(in->bound, "tensors");
    size_t count = tensors->list.count;
    Value *axes = arena_copy(in->arena, tensors->list.at, count * sizeof *axes),
          *answer = &in->answer;
    for (size_t i = 0; i < count; i++) {
        if (rank_of(in, (int)i) != 1)
            return refuse(in, "takes only vectors");
        for (size_t later = i + 1; later < count; later++)
            if (!APPLY(in->builder, &axes[i], "unsqueeze", axes[i], int_value(-1)))
                return false;
    }
    if (count == 1)
        return APPLY(in->builder, answer, "identity", *axes);
    return APPLY(in->builder, answer, "broadcast_tensors", list_value(axes, count)) &&
           APPLY(in->builder, answer, "stack", *answer, int_value(-1)) &&
           APPLY(in->builder, answer, "flatten", *answer, int_value(0), int_value(-2));
}

static bool refuse_singular_values(Inference *in) {
    return refuse_as(in, TAG_UNSUPPORTED, "takes as `ord` only \"fro\", 1, -1, inf or -inf");
}

// With an `ord`, two dimensions are a matrix.
static bool infer_linalg_norm(Inference *in) {
    const Value *dims = argument(in->bound, "dim");
    size_t count = dims->kind ? dims->list.count : (size_t)rank_of(in, 0);
    Argument args[5];
    for (size_t i = 0; i < COUNT_OF(args); i++)
        args[i] = (Argument){.keyword = in->bound->values.at[i].name,
                             .value = in->bound->values.at[i].value};
    bool has_ord = is_given(in->bound, "ord");
    args[1].value = has_ord ? args[1].value : int_value(2);
    return op_apply(in->builder,
                    op_find(in->builder->library, has_ord && count > 1 ? "matrix_norm" : "norm"),
                    args, COUNT_OF(args), in->source, &in->answer);
}

#include "ops/lib/matrices.inc"
