// The ops that take tokens to their experts and back. Their rules keep the tokens whole, since a
// rank that sorts only its own gets other rows than a plain split has: shard/routing.c adds that.
#include "ops/kernel.h"
#include "ops/promote.h"

#include <inttypes.h>
#include <stdlib.h>

enum { COMBINE, OF_ROWS, OF_WEIGHTS };

// The tokens and their choices, as `ids` has them.
static bool frame_choices(Inference *in, Frame *choices) {
    if (!need_rank(in, "ids", 2, 2) || !need_fixed(in, size_of(in, 1, 1)))
        return false;
    *choices = frame_input(in, 1);
    frame_mark(in, choices, 3, FACTOR_WHOLE, SG_COMPLETE, 0);
    in->rule->rows = (SortedRows){SORTING_TOKENS, choices->factors[0], .ids = 1, .ends = -1};
    return true;
}

static int add_rows(Inference *in, sg_dtype dtype, const Frame *choices, int width) {
    int port = add_result(in, dtype, &(Frame){2, {choices->factors[0], width}});
    attach(in, port, 0, choices->factors[1]);
    return port;
}

static bool attach_rows(Inference *in, const Frame *choices, int width) {
    int port = port_of(in->bound, "rows");
    Size count = size_mul(size_of(in, 1, 0), size_of(in, 1, 1));
    if (!need_rank(in, "rows", 2, 2) ||
        !need_same_size(in, size_of(in, port, 0), count,
                        "the number of rows, which is one for each of `ids`"))
        return false;
    attach(in, port, 0, choices->factors[0]);
    attach(in, port, 0, choices->factors[1]);
    attach(in, port, 1, width);
    return need_same_size(in, size_of(in, port, 1), factor_size(in, width), "width");
}

static bool infer_dispatch(Inference *in) {
    Frame choices;
    int64_t experts = int_argument(in->bound, "num_experts");
    if (!need_rank(in, "input", 2, 2) || !frame_choices(in, &choices))
        return false;
    if (experts < 1)
        return refuse(in, "needs at least 1 expert, not %" PRId64, experts);
    if (shape_numel(shape_of(in, 1)) > INT32_MAX)
        return refuse_as(in, TAG_LIMIT, "would pass the limit of 2^31 - 1 rows");
    int width = whole_factor(in, size_of(in, 0, 1));
    if (!attach_exactly(in, 0, &(Frame){2, {choices.factors[0], width}}))
        return false;
    add_rows(in, dtype_of(in, 0), &choices, width);
    in->rule->rows.ends =
        add_result(in, SG_I32, &(Frame){1, {whole_factor(in, fixed_size(experts))}});
    return bound_index(in, 1, fixed_size(experts));
}

// Of the three sides of `tokens = sum(rows * weights)`, the variant names the one that it makes.
static bool infer_combine(Inference *in) {
    Frame choices;
    if (!need_rank(in, in->variant == COMBINE ? "rows" : "grad", 2, 2) ||
        !frame_choices(in, &choices))
        return false;
    bool has_third = in->rule->input_count > 2;
    int width = free_factor(in, size_of(in, 0, 1));
    Frame tokens = {2, {choices.factors[0], width}};
    if ((in->variant != COMBINE && !attach_exactly(in, 0, &tokens)) ||
        (in->variant != OF_ROWS && !attach_rows(in, &choices, width)) ||
        (in->variant != OF_WEIGHTS && has_third && !attach_exactly(in, 2, &choices)))
        return false;
    sg_dtype dtype = promote_pair(dtype_of(in, 0), dtype_of(in, has_third ? 2 : 0));
    if (in->variant == OF_ROWS)
        add_rows(in, dtype, &choices, width);
    else
        add_result(in, dtype, in->variant == COMBINE ? &tokens : &choices);
    in->sums_lacking = true;
    pass(in, LINEAR, 0, 1);
    if (has_third)
        pass(in, LINEAR, 2, 1);
    return true;
}

typedef struct Pick {
    double expert;
    int64_t place; // in `ids`
} Pick;

static int compare_picks(const void *left, const void *right) {
    const Pick *a = left, *b = right;
    return a->expert != b->expert ? (a->expert > b->expert) - (a->expert < b->expert)
                                  : (a->place > b->place) - (a->place < b->place);
}

// By row. A gap goes last.
static const Pick *sorted_picks(KernelContext *ctx) {
    const Array *ids = &ctx->in[1];
    Pick *picks = NEW_ARRAY(ctx->arena, Pick, ids->numel + 1);
    for (int64_t i = 0; i < ids->numel; i++)
        picks[i] = (Pick){isnan(ids->at[i]) ? INFINITY : ids->at[i], i};
    qsort(picks, (size_t)ids->numel, sizeof *picks, compare_picks);
    return picks;
}

static void dispatch(KernelContext *ctx) {
    const Array *input = ctx->in, *ids = &ctx->in[1], *rows = ctx->out, *ends = &ctx->out[1];
    const Pick *picks = sorted_picks(ctx);
    int64_t width = input->dims[1];
    for (int64_t row = 0; row < ids->numel; row++) {
        double expert = picks[row].expert;
        for (int64_t i = 0; i < width; i++)
            rows->at[row * width + i] = input->at[picks[row].place / ids->dims[1] * width + i];
        if (expert >= 0 && expert < (double)ends->numel)
            ends->at[(int64_t)expert]++;
        else if (!ctx->has_gaps)
            ctx->error = "an index is out of range";
    }
    for (int64_t expert = 1; expert < ends->numel; expert++)
        ends->at[expert] += ends->at[expert - 1];
}

static void combine_rows(KernelContext *ctx) {
    int made = ctx->bound->def->variant;
    const Array *ids = &ctx->in[1], *tokens = made == COMBINE ? ctx->out : ctx->in;
    const Array *rows = made == OF_ROWS ? ctx->out : input_named(ctx, "rows");
    const Array *weights = made == OF_WEIGHTS ? ctx->out : input_named(ctx, "weights");
    const Pick *picks = sorted_picks(ctx);
    int64_t width = tokens->dims[1];
    start_sums(ctx, ctx->out);
    for (int64_t row = 0; row < ids->numel; row++)
        for (int64_t i = 0, place = picks[row].place; i < width; i++) {
            double one = 1, *weight = weights ? &weights->at[place] : &one;
            double *token = &tokens->at[place / ids->dims[1] * width + i],
                   *element = &rows->at[row * width + i];
            if (made == COMBINE)
                accumulate(ctx, token, *element * *weight);
            else if (made == OF_ROWS)
                accumulate(ctx, element, *token * *weight);
            else
                accumulate(ctx, weight, *token * *element);
        }
}

// The variant is true for the sum, which goes from rows to groups.
static bool infer_grouped_rows(Inference *in) {
    if (!need_rank(in, "input", 2, 2) || !need_rank(in, "offs", 1, 1))
        return false;
    Size count = in->variant ? size_of(in, 0, 0) : value_size(*argument(in->bound, "count"));
    if (count.value < 0)
        return refuse(in, "cannot make %" PRId64 " rows", count.value);
    int m = free_factor(in, count), g = whole_factor(in, size_of(in, 1, 0));
    int n = free_factor(in, size_of(in, 0, 1));
    Frame rows = {2, {m, n}}, groups = {2, {g, n}};
    if (!attach_exactly(in, 0, in->variant ? &rows : &groups))
        return false;
    factor_at(in, m)->adjustments = SG_ADJUST_POSITION;
    add_result(in, dtype_of(in, 0), in->variant ? &groups : &rows);
    in->sums_lacking = true;
    in->rule->rows = (SortedRows){SORTING_GROUPS, m, g, .ids = -1, .ends = 1};
    in->bound->domains[1] = (Domain){true, 0, (double)count.value + 1, .ascending = true};
    return true;
}

static void spread_groups(KernelContext *ctx) {
    bool sums = ctx->bound->def->variant;
    const Array *rows = sums ? ctx->in : ctx->out, *groups = sums ? ctx->out : ctx->in,
                *offs = &ctx->in[1];
    int64_t width = rows->dims[1];
    for (int64_t row = 0, group = 0; row < rows->dims[0]; row++) {
        while (group < offs->numel && offs->at[group] <= (double)global_position(rows, 0, row))
            group++;
        for (int64_t i = 0; group < offs->numel && i < width; i++) {
            double *of_row = &rows->at[row * width + i], *of_group = &groups->at[group * width + i];
            if (sums)
                accumulate(ctx, of_group, *of_row);
            else
                *of_row = *of_group;
        }
    }
}

#include "ops/lib/experts.inc"
