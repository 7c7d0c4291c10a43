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
    return size_grain(last) % 2 == 0 || refuse_as(in, last.varies ? TAG_UNSUPPORTED : TAG_SHAPE,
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

#include "ops/lib/fused.inc"
