// Random ops. Each element is drawn from the seed and its global position, so replicas agree and
// shards differ.
#include "ops/infer.h"
#include "ops/kernel.h"
#include "ops/promote.h"

#include <inttypes.h>

// SplitMix64's step.
static uint64_t mix(uint64_t state, int64_t number) {
    uint64_t x = state + 0x9e3779b97f4a7c15 * ((uint64_t)number + 1);
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

// The state for the first `dim_count` indices of an element.
static uint64_t state_at(const KernelContext *ctx, const Array *array, const Cursor *at,
                         int dim_count) {
    uint64_t state = mix(ctx->seed, 0);
    for (int d = 0; d < dim_count; d++)
        state = mix(state, global_position(array, d, at->index[d]));
    return state;
}

// Draw number `turn` from a state, between 0 and 1.
static double draw(uint64_t state, int64_t turn) {
    return ((double)(mix(state, turn) >> 12) + 0.5) * 0x1p-52;
}

enum { UNIFORM, NORMAL, INTEGER };

static bool infer_random(Inference *in) {
    Shape shape;
    if (!read_shape(in, "size", 0, &shape))
        return false;
    sg_dtype dtype = read_dtype(in, in->variant == INTEGER ? SG_I64 : floating_dtype(in, SG_I64));
    if (in->variant != INTEGER && !sg_dtype_is_float(dtype))
        return refuse(in, "needs a floating-point `dtype`");
    if (in->variant == INTEGER && int_argument(in->bound, "low") >= int_argument(in->bound, "high"))
        return refuse(in, "needs `low` to be below `high`");
    Frame frame = frame_of(in, &shape);
    add_result(in, dtype, &frame);
    in->rule->adjustments = SG_ADJUST_SEED;
    return true;
}

static void draw_all(KernelContext *ctx) {
    int kind = ctx->bound->def->variant;
    double low = number_argument(ctx->bound, "low"), high = number_argument(ctx->bound, "high");
    EACH_ELEMENT(at, ctx->out) {
        uint64_t state = state_at(ctx, ctx->out, &at, ctx->out->dim_count);
        double x = draw(state, 0);
        if (kind == NORMAL)
            x = sqrt(-2 * log(x)) * cos(2 * M_PI * draw(state, 1));
        ctx->out->at[at.flat] = kind == INTEGER ? floor(low + x * (high - low)) : x;
    }
}

// A result like the input. With `last`, its last dimension has that size and stays whole.
static bool infer_drawn(Inference *in) {
    const Value *last = argument(in->bound, "last");
    Frame frame = frame_input(in, 0);
    if (last->kind != VALUE_NONE && (!frame.count || last->integer < 0))
        return refuse(in, "needs an `input` with a dimension, and a `last` that is not negative");
    if (last->kind != VALUE_NONE)
        frame.factors[frame.count - 1] = whole_factor(in, value_size(*last));
    add_result(in, dtype_of(in, 0), &frame);
    in->rule->adjustments = SG_ADJUST_SEED;
    return true;
}

static void noise(KernelContext *ctx) {
    EACH_ELEMENT(at, ctx->out)
    ctx->out->at[at.flat] = draw(state_at(ctx, ctx->in, &at, ctx->in->dim_count), 0);
}

static bool infer_dropout(Inference *in) {
    double p = number_argument(in->bound, "p");
    if (!(p >= 0 && p <= 1))
        return refuse(in, "needs `p` from 0 to 1, not %g", p);
    bool drops = p > 0 && flag_argument(in->bound, "training");
    define(in, "drops", bool_value(drops));
    define(in, "gain", real_value(p < 1 ? 1 / (1 - p) : 0));
    infer_drawn(in);
    in->rule->adjustments = drops ? SG_ADJUST_SEED : 0;
    in->rule->is_view = !drops;
    in->rule->in_place = true;
    pass(in, drops ? LINEAR : MOVES, 0, 1);
    return true;
}

static bool infer_multinomial(Inference *in) {
    int64_t samples = int_argument(in->bound, "num_samples");
    if (!need_rank(in, "input", 1, 2))
        return false;
    int64_t categories = size_of(in, 0, rank_of(in, 0) - 1).value;
    if (samples < 1 || !categories)
        return refuse(in, "needs a positive `num_samples` and at least one category");
    if (samples > categories && !flag_argument(in->bound, "replacement"))
        return refuse(in, "cannot draw %" PRId64 " of %" PRId64 " categories without replacement",
                      samples, categories);
    define(in, "last", int_value(samples));
    define(in, "dim", int_value(-1));
    define(in, "may_repeat", bool_value(samples > 1 && flag_argument(in->bound, "replacement")));
    infer_drawn(in);
    in->rule->ports.at[1].dtype = SG_I64;
    return true;
}

// The category in which a draw falls; -1 if the weights are no distribution.
static int64_t pick_category(const double *weights, int64_t count, double drawn) {
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += weights[i] < 0 ? NAN : weights[i];
    if (!(total > 0) || isinf(total))
        return -1;
    double left = drawn * total;
    int64_t picked = -1;
    for (int64_t i = 0; i < count && left >= 0; left -= weights[i++])
        picked = weights[i] > 0 ? i : picked;
    return picked;
}

// Each category gets an exponential waiting time at the rate of its weight, and the first wins. So
// a shard can find its own winners.
static int64_t race_categories(const double *weights, int64_t count, uint64_t state) {
    int64_t first = -1;
    double best = 0;
    for (int64_t i = 0; i < count; i++) {
        double speed = weights[i] / -log(draw(mix(state, i), 0));
        if (speed > best)
            first = i, best = speed;
    }
    return first;
}

static void multinomial(KernelContext *ctx) {
    int last = ctx->in->dim_count - 1;
    int64_t categories = ctx->in->dims[last], samples = ctx->out->dims[last];
    bool replaces = flag_argument(ctx->bound, "may_repeat");
    for (int64_t row = 0; row * samples < ctx->out->numel; row++) {
        double *weights = arena_copy(ctx->arena, ctx->in->at + row * categories,
                                     (size_t)categories * sizeof *weights);
        uint64_t state = state_at(ctx, ctx->in, &(Cursor){.index = {row}}, last);
        for (int64_t sample = 0; sample < samples; sample++) {
            int64_t picked = pick_category(weights, categories, draw(state, sample));
            if (picked >= 0 && !replaces)
                picked = race_categories(weights, categories, state);
            ctx->out->at[row * samples + sample] = picked < 0 ? NAN : (double)picked;
            if (picked < 0 && !ctx->has_gaps)
                ctx->error = "the probabilities are negative, not finite, or too few are positive";
            if (picked >= 0 && !replaces)
                weights[picked] = 0;
        }
    }
}

#include "ops/lib/random.inc"
