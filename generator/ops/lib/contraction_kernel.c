// A contraction as nested loops, one for each label. With two operands, the innermost three are a
// product of matrices, which runs in blocks. A sum takes its terms in one order either way.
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

typedef struct Nest {
    const KernelContext *ctx;
    size_t count; // of operands
    VEC(Loop) loops;
    Loop rows, columns, terms; // of the product of matrices inside `loops`, if `multiplies`
    bool multiplies;
} Nest;

enum { LEFT, RIGHT, PRODUCT };

// A row of sums fits in registers, and a panel of the right operand in the nearest cache.
enum { PANEL_WIDTH = 16, PANEL_HEIGHT = 128 };

// Left to itself, GCC vectorizes along the sum instead, at a third of the speed.
typedef double TwoDoubles __attribute__((vector_size(2 * sizeof(double))));

typedef union PanelRow {
    double at[PANEL_WIDTH];
    TwoDoubles pairs[PANEL_WIDTH / 2];
} PanelRow;

typedef struct Panel {
    int64_t height, width;
    PanelRow rows[PANEL_HEIGHT];
} Panel;

static void add_row(const Nest *nest, const Panel *panel, const double *left, double *product) {
    PanelRow sums = {{0}};
    for (int64_t j = 0; j < panel->width; j++)
        sums.at[j] = product[j * nest->columns.strides[PRODUCT]];
    for (int64_t k = 0; k < panel->height; k++)
        for (int j = 0; j < PANEL_WIDTH / 2; j++)
            sums.pairs[j] += left[k * nest->terms.strides[LEFT]] * panel->rows[k].pairs[j];
    for (int64_t j = 0; j < panel->width; j++)
        product[j * nest->columns.strides[PRODUCT]] = sums.at[j];
}

static void multiply_matrices(const Nest *nest, double *const *at) {
    const Loop *rows = &nest->rows, *columns = &nest->columns, *terms = &nest->terms;
    Panel panel;
    for (int64_t column = 0; column < columns->size; column += PANEL_WIDTH)
        for (int64_t term = 0; term < terms->size; term += PANEL_HEIGHT) {
            panel.height = min_of(PANEL_HEIGHT, terms->size - term);
            panel.width = min_of(PANEL_WIDTH, columns->size - column);
            for (int64_t k = 0; k < panel.height; k++)
                for (int64_t j = 0; j < PANEL_WIDTH; j++)
                    panel.rows[k].at[j] = j < panel.width
                                              ? at[RIGHT][(term + k) * terms->strides[RIGHT] +
                                                          (column + j) * columns->strides[RIGHT]]
                                              : 0;
            for (int64_t i = 0; i < rows->size; i++)
                add_row(
                    nest, &panel, at[LEFT] + i * rows->strides[LEFT] + term * terms->strides[LEFT],
                    at[PRODUCT] + i * rows->strides[PRODUCT] + column * columns->strides[PRODUCT]);
        }
}

// Takes out of `loops` the last that is summed, and the longest of each operand alone. Where there
// is no such loop, one of a single turn stands in.
static void find_matrices(Nest *nest) {
    Loop once = {.size = 1}, *own[] = {[LEFT] = &once, [RIGHT] = &once}, *terms = &once;
    EACH (loop, nest->loops) {
        int side = loop->strides[LEFT] ? LEFT : RIGHT;
        if (!loop->strides[PRODUCT])
            terms = loop;
        else if (!loop->strides[!side] && loop->size > own[side]->size)
            own[side] = loop;
    }
    nest->rows = *own[LEFT];
    nest->columns = *own[RIGHT];
    nest->terms = *terms;
    own[LEFT]->size = own[RIGHT]->size = terms->size = 1;
}

// `at` has the operands and then the result.
static void run_loops(const Nest *nest, size_t depth, double *const *at) {
    if (depth < nest->loops.count) {
        const Loop *loop = &nest->loops.at[depth];
        double *next[MOST_OPERANDS + 1];
        for (int64_t i = 0; i < loop->size; i++) {
            for (size_t o = 0; o <= nest->count; o++)
                next[o] = at[o] + i * loop->strides[o];
            run_loops(nest, depth + 1, next);
        }
    } else if (nest->multiplies) {
        multiply_matrices(nest, at);
    } else {
        double product = 1;
        for (size_t o = 0; o < nest->count; o++)
            product *= *at[o];
        accumulate(nest->ctx, at[nest->count], product);
    }
}

void contract(KernelContext *ctx) {
    const Contraction *contraction = ctx->bound->detail;
    size_t count = contraction->operands.count;
    Loop *by_label = NEW_ARRAY(ctx->arena, Loop, LABEL_COUNT);
    Nest nest = {.ctx = ctx, .count = count, .multiplies = count == 2 && !ctx->has_gaps};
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
            PUSH(ctx->arena, nest.loops, by_label[label]);
    for (int d = 0; d < last->count; d++)
        if (last->at[d] != BROADCAST && has_bit(used, last->at[d])) {
            PUSH(ctx->arena, nest.loops, by_label[last->at[d]]);
            used &= ~((uint64_t)1 << last->at[d]);
        }
    if (nest.multiplies)
        find_matrices(&nest);
    start_sums(ctx, ctx->out);
    run_loops(&nest, 0, at);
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
