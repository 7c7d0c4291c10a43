// A contraction as nested loops, one for each label.
#include "ops/kernel.h"
#include "ops/lib/contraction.h"

// A loop over one label, and how far it moves in each operand and then in the result.
typedef struct Loop {
    int64_t size, strides[MOST_OPERANDS + 1];
} Loop;

static void add_strides(Loop *loops, const Labels *labels, const Array *array, size_t column) {
    int64_t stride = 1;
    for (int d = labels->count; d--; stride *= array->dims[d])
        if (labels->at[d] != BROADCAST) {
            loops[labels->at[d]].size = array->dims[d];
            loops[labels->at[d]].strides[column] += stride;
        }
}

// `at` has `count` operands and then the result.
static void run_loops(const KernelContext *ctx, const Loop *loop, const Loop *end,
                      double *const *at, size_t count) {
    double *next[MOST_OPERANDS + 1];
    if (loop + 1 == end && count == 2 && !ctx->has_gaps) {
        for (int64_t i = 0; i < loop->size; i++)
            at[2][i * loop->strides[2]] +=
                at[0][i * loop->strides[0]] * at[1][i * loop->strides[1]];
    } else if (loop == end) {
        double product = 1;
        for (size_t o = 0; o < count; o++)
            product *= *at[o];
        accumulate(ctx, at[count], product);
    } else {
        for (int64_t i = 0; i < loop->size; i++) {
            for (size_t o = 0; o <= count; o++)
                next[o] = at[o] + i * loop->strides[o];
            run_loops(ctx, loop + 1, end, next, count);
        }
    }
}

void contract(KernelContext *ctx) {
    const Contraction *contraction = ctx->bound->detail;
    size_t count = contraction->operands.count;
    Loop *by_label = NEW_ARRAY(ctx->arena, Loop, LABEL_COUNT);
    VEC(Loop) loops = {0};
    double *at[MOST_OPERANDS + 1] = {0};
    uint64_t used = 0;
    add_strides(by_label, &contraction->result, ctx->out, count);
    at[count] = ctx->out->at;
    for (size_t o = 0; o < count; o++) {
        const Labels *operand = &contraction->operands.at[o];
        add_strides(by_label, operand, &ctx->in[operand->port], o);
        at[o] = ctx->in[operand->port].at;
        used |= label_set(operand);
    }
    // The last operand's labels go innermost, so that it is read in order.
    const Labels *last = &contraction->operands.at[count - 1];
    for (int label = 0; label < LABEL_COUNT; label++)
        if (has_bit(used & ~label_set(last), label))
            PUSH(ctx->arena, loops, by_label[label]);
    for (int d = 0; d < last->count; d++)
        if (last->at[d] != BROADCAST && has_bit(used, last->at[d])) {
            PUSH(ctx->arena, loops, by_label[last->at[d]]);
            used &= ~((uint64_t)1 << last->at[d]);
        }
    PUSH(ctx->arena, loops, (Loop){0}); // so that there is an array, even with no loops
    start_sums(ctx, ctx->out);
    run_loops(ctx, loops.at, loops.at + loops.count - 1, at, count);
    if (contraction->addend < 0)
        return;
    double alpha = scale_argument(ctx->bound, "alpha"), beta = scale_argument(ctx->bound, "beta");
    EACH_ELEMENT(each, ctx->out) {
        double added =
            *broadcast_at(&ctx->in[contraction->addend], each.index, ctx->out->dim_count);
        ctx->out->at[each.flat] *= alpha;
        ctx->out->at[each.flat] += beta == 0 ? 0 : beta * added;
    }
}
