// Matrix products.
#include "ops/kernel.h"
#include "ops/lib/contraction.h"
#include "ops/library.h"

static bool infer_einsum(Inference *in) {
    return infer_contraction(in, argument(in->bound, "equation")->string, -1, true);
}

static bool infer_matmul(Inference *in) {
    static const char *const equations[2][2] = {{"k,k->", "k,...kn->...n"},
                                                {"...mk,k->...m", "...mk,...kn->...mn"}};
    return need_rank(in, "input", 1, SG_MAX_DIMS) && need_rank(in, "other", 1, SG_MAX_DIMS) &&
           infer_contraction(in, equations[rank_of(in, 0) > 1][rank_of(in, 1) > 1], -1, false);
}

static bool infer_linear(Inference *in) {
    return need_rank(in, "input", 1, SG_MAX_DIMS) && need_rank(in, "weight", 1, 2) &&
           infer_contraction(in, rank_of(in, 1) == 2 ? "...k,nk->...n" : "...k,k->...",
                             port_of(in->bound, "bias"), false);
}

static bool infer_bilinear(Inference *in) {
    return infer_contraction(in, "...i,...j,nij->...n", port_of(in->bound, "bias"), false);
}

// Without lists, the last `dims` dimensions of the first operand meet the first of the second.
static bool infer_tensordot(Inference *in) {
    char labels[2][SG_MAX_DIMS + 1] = {"abcdefgh", "ijklmnop"};
    int64_t dims[2][SG_MAX_DIMS], shared = int_argument(in->bound, "dims");
    int left = rank_of(in, 0), right = rank_of(in, 1), count, other_count;
    if (shared < 0 || shared > min_of(left, right))
        return refuse(in, "needs `dims` from 0 to %d", (int)min_of(left, right));
    if (!read_dim_list(in, "dims_a", left, dims[0], &count) ||
        !read_dim_list(in, "dims_b", right, dims[1], &other_count))
        return false;
    if (count != other_count)
        return refuse(in, "needs `dims_a` and `dims_b` of one length");
    for (int i = 0; i < count + shared; i++)
        labels[1][count ? dims[1][i] : i] = labels[0][count ? dims[0][i] : left - shared + i];
    return infer_contraction(
        in, arena_format(in->arena, "%.*s,%.*s", left, labels[0], right, labels[1]), -1, true);
}

enum { DOT, OUTER, MV, MM, BMM, SUMMED_BMM };

// The variant picks the equation. An op with a `beta` adds its first input.
static bool infer_fixed_product(Inference *in) {
    static const char *const equations[] = {
        [DOT] = "k,k->",    [OUTER] = "m,n->mn",    [MV] = "mk,k->m",
        [MM] = "mk,kn->mn", [BMM] = "bmk,bkn->bmn", [SUMMED_BMM] = "bmk,bkn->mn"};
    return infer_contraction(in, equations[in->variant], is_given(in->bound, "beta") ? 0 : -1,
                             false);
}

// Alone among the products, it promotes its operands.
static bool infer_outer(Inference *in) {
    if (dtype_of(in, 0) == dtype_of(in, 1) || rank_of(in, 0) != 1 || rank_of(in, 1) != 1)
        return infer_fixed_product(in);
    return APPLY(in->builder, &in->answer, "unsqueeze", *argument(in->bound, "input"),
                 int_value(1)) &&
           APPLY(in->builder, &in->answer, "mul", in->answer, *argument(in->bound, "vec2"));
}

// The variant is true for the gradient of the weights. Every rank reads all of `offs`.
static bool infer_grouped(Inference *in) {
    if (!need_rank(in, in->variant ? "grad" : "weight", 3 - in->variant, 3 - in->variant) ||
        !need_rank(in, "input", 2, 2) || !need_rank(in, "offs", 1, 1) ||
        !need_same_dtypes(in, 0, 2))
        return false;
    int input = port_of(in->bound, "input"), other = !input;
    Frame rows = frame_input(in, input);
    int m = rows.factors[0], k = rows.factors[1], g = free_factor(in, size_of(in, 2, 0));
    int n = free_factor(in, size_of(in, other, rank_of(in, other) - 1));
    Frame weights = {3, {g, k, n}}, products = {2, {m, n}};
    if (!attach_exactly(in, other, in->variant ? &products : &weights))
        return false;
    factor_at(in, m)->adjustments = SG_ADJUST_POSITION;
    factor_at(in, g)->adjustments = SG_ADJUST_MASK;
    add_result(in, dtype_of(in, 0), in->variant ? &weights : &products);
    in->sums_lacking = true;
    in->rule->rows = (SortedRows){SORTING_GROUPS, m, g, .ids = -1, .ends = 2};
    in->rule->matmul_flops =
        2 * (double)shape_numel(shape_of(in, input)) * (double)factor_at(in, n)->size;
    in->bound->domains[2] =
        (Domain){true, 0, (double)factor_at(in, m)->size + 1, .ascending = true};
    return true;
}

static void multiply_groups(KernelContext *ctx) {
    bool backward = ctx->bound->def->variant;
    const Array *input = input_named(ctx, "input"), *offs = input_named(ctx, "offs");
    const Array *weights = backward ? ctx->out : &ctx->in[1];
    const Array *products = backward ? ctx->in : ctx->out;
    int64_t depth = input->dims[1], width = products->dims[1];
    start_sums(ctx, ctx->out);
    for (int64_t row = 0, group = 0; row < input->dims[0]; row++) {
        while (group < offs->numel && offs->at[group] <= (double)global_position(input, 0, row))
            group++;
        int64_t held = local_position(weights, 0, group);
        for (int64_t k = 0; held >= 0 && k < depth; k++)
            for (int64_t n = 0; n < width; n++) {
                double *weight = &weights->at[(held * depth + k) * width + n];
                double *product = &products->at[row * width + n];
                accumulate(ctx, backward ? weight : product,
                           input->at[row * depth + k] * (backward ? *product : *weight));
            }
    }
}

#include "ops/lib/products.inc"
