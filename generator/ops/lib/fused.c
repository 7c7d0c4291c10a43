// Fused ops from vendors' libraries.
#include "ops/infer.h"
#include "ops/library.h"
#include "ops/notation.h"

#include <inttypes.h>

// The frame of `[B, S]` or `[T]`, with the streams and their width after it.
static bool frame_streams(Inference *in, Frame *tokens, int *streams, int *width) {
    if (!need_rank(in, "x", 3, 4))
        return false;
    *tokens = frame_input(in, 0);
    tokens->count -= 2;
    frame_mark(in,
               &(Frame){2,
                        { *streams = tokens->factors[tokens->count],
                          *width = tokens->factors[tokens->count + 1]}},
               ~0u, FACTOR_WHOLE, SG_COMPLETE, 0);
    return true;
}

static Frame followed_by(Frame frame, int first, int second) {
    frame.factors[frame.count++] = first;
    if (second != NO_FACTOR)
        frame.factors[frame.count++] = second;
    return frame;
}

static bool infer_mhc_post(Inference *in) {
    Frame tokens;
    int n, d;
    if (!frame_streams(in, &tokens, &n, &d))
        return false;
    Frame operands[] = {followed_by(tokens, n, n), followed_by(tokens, d, NO_FACTOR),
                        followed_by(tokens, n, NO_FACTOR)};
    for (int i = 0; i < 3; i++)
        if (!attach_exactly(in, i + 1, &operands[i]))
            return false;
    add_result_like(in, dtype_of(in, 0), 0);
    in->rule->matmul_flops =
        2 * (double)shape_numel(shape_of(in, 0)) * (double)factor_at(in, n)->size;
    return true;
}

enum { MOST_ITERATIONS = 100 };

static bool infer_mhc_pre(Inference *in) {
    Frame tokens;
    int n, c;
    if (!frame_streams(in, &tokens, &n, &c) || !need_fixed(in, factor_size(in, n)) ||
        !need_fixed(in, factor_size(in, c)))
        return false;
    int64_t streams = factor_at(in, n)->size, iterations = int_argument(in->bound, "num_iters");
    if (iterations < 1 || iterations > MOST_ITERATIONS)
        return refuse(in, "needs `num_iters` from 1 to %d, not %" PRId64, MOST_ITERATIONS,
                      iterations);
    int mixes = whole_factor(in, fixed_size(saturating_mul(streams, streams + 2)));
    int flat = whole_factor(in, fixed_size(saturating_mul(streams, factor_at(in, c)->size)));
    if (!attach_exactly(in, 1, &(Frame){2, {mixes, flat}}) ||
        !attach_exactly(in, 2, &(Frame){1, {whole_factor(in, fixed_size(3))}}) ||
        !attach_exactly(in, 3, &(Frame){1, {mixes}}))
        return false;
    Frame results[] = {followed_by(tokens, c, NO_FACTOR), followed_by(tokens, n, NO_FACTOR),
                       followed_by(tokens, n, n)};
    for (int i = 0; i < 3; i++)
        add_result(in, dtype_of(in, i ? 1 : 0), &results[i]);
    in->rule->matmul_flops =
        2 * (double)shape_numel(shape_of(in, 0)) * ((double)factor_at(in, mixes)->size + 1);
    return true;
}

static bool infer_rotary(Inference *in) {
    if (!apply_rule(in, "... d!, ... d, ... d -> ... d; linear x; linear cos+sin"))
        return false;
    Size last = size_of(in, 0, shape_of(in, 0)->dim_count - 1);
    int64_t step =
        last.varies ? last.value / last.varies->max * last.varies->multiple_of : last.value;
    return step % 2 == 0 || refuse_as(in, last.varies ? TAG_UNSUPPORTED : TAG_SHAPE,
                                      "needs an even last dimension%s",
                                      last.varies ? ", at every run-time size" : "");
}

static bool infer_sinkhorn(Inference *in) {
    int64_t rounds = int_argument(in->bound, "rounds");
    if (rounds < 0 || rounds > MOST_ITERATIONS)
        return refuse(in, "needs `rounds` from 0 to %d", MOST_ITERATIONS);
    Value x = *argument(in->bound, "input"), eps = *argument(in->bound, "eps"), sums;
    for (int64_t half = 0; half < 2 * rounds; half++)
        if (!APPLY(in->builder, &sums, "sum", x, int_value(-1 - half % 2), bool_value(true)) ||
            !APPLY(in->builder, &sums, "add", sums, eps) || !APPLY(in->builder, &x, "div", x, sums))
            return false;
    return APPLY(in->builder, &in->answer, "identity", x);
}

static const OpDef ops[] = {
    {.name = "mhc_post",
     .aliases = "npu_mhc_post",
     .signature = "x: float, h_res: float, h_out: float, h_post: float",
     .examples = "f3x5x2x4, f3x5x2x2, f3x5x4, f3x5x2 | f5x2x3, f5x2x2, f5x3, f5x2",
     .note = "`y[j, d]` is the sum over `i` of `h_res[i, j] x[i, d]`, plus `h_post[j] h_out[d]`.",
     .infer = infer_mhc_post,
     .meaning = "mixed = einsum('...ij,...id->...jd', type_as(h_res, x), x);"
                "result = mixed + unsqueeze(h_post, -1) * unsqueeze(h_out, -2)"},
    {.name = "mhc_pre_sinkhorn",
     .aliases = "npu_mhc_pre_sinkhorn",
     .signature = "x: float, phi: float, alpha: float, bias: float, num_iters: int = 20,"
                  " hc_eps: number = 1e-6, norm_eps: number = 1e-6",
     .examples = "f5x2x3, f8x6, f3, f8, 3",
     .note = "Gives `h_in, h_post, h_res`, as defined under \"Hyper-connections\".",
     .infer = infer_mhc_pre,
     .meaning =
         "n = size(x, -2); wide = type_as(x, phi); v = flatten(wide, -2);"
         "m = linear(v, phi) * rsqrt(mean(square(v), -1, true) + norm_eps);"
         "m0, m1, m2 = split(m, [n, n, n * n], -1); b0, b1, b2 = split(bias, [n, n, n * n]);"
         "a0, a1, a2 = unbind(alpha); h_pre = type_as(sigmoid(a0 * m0 + b0) + hc_eps, phi);"
         "rows = softmax(unflatten(a2 * m2 + b2, -1, [n, n]), -1) + hc_eps;"
         "h_res = sinkhorn_rounds(rows / (sum(rows, -2, true) + hc_eps), num_iters - 1, hc_eps);"
         "result = [einsum('...n,...nc->...c', h_pre, wide), 2 * sigmoid(a1 * m1 + b1), h_res]"},
    {.name = "sinkhorn_rounds",
     .signature = "input: float, rounds: int, eps: number",
     .examples = "p5x3x3, 2, 1e-6",
     .note = "Divides the rows by their sums plus `eps`, then the columns, `rounds` times.",
     .infer = infer_sinkhorn},
    {.name = "rotary_position_embedding",
     .signature = "x: float, cos: float, sin: float",
     .examples = "f3x5x4, f5x4, f5x4",
     .note = "`x * cos + cat([-hi, lo], -1) * sin`, where `lo` and `hi` are the halves of `x`.",
     .infer = infer_rotary,
     .meaning = "lo, hi = chunk(x, 2, -1); result = x * cos + cat([-hi, lo], -1) * sin"},
};

FAMILY(fused, "Fused ops", ops);
