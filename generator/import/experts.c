// transformers writes a mixture of experts with a sort of the whole batch, which no rank can do on
// its own tokens. This pass finds that idiom and writes it with `dispatch` and `combine`:
//
//     sorted, order = sort(flatten(ids))
//     rows = x[order // K]                            rows, ends = dispatch(x, ids, X)
//     ends = cumsum(histc(sorted, X, 0, X - 1))
//     b = bias[sorted]                                b = grouped_rows(bias, ends, T * K)
//     back = index_copy(zeros, 0, order, out)
//     y = sum(view(back, [T, K, D]) * w, 1)           y = combine(out, ids, w)
//
// Each statement on the left is replaced by itself, and pruning then drops the sort. If anything
// still reads it, its order of ties might not be that of `dispatch`, so the model stays as it was.
#include "import/passes.h"

#include <string.h>

// One layer's sort.
typedef struct Sorter {
    const ImportStatement *sort, *cumsum;
    Var *ids;
    int64_t choices, experts;
    bool has_dispatch;
} Sorter;

typedef struct Rewriter {
    ImportModel *model;
    Map sorters; // by `sort`
} Rewriter;

// The statement that makes a tensor, if that is a call of `op`. These all pass a NULL on.
static const ImportStatement *made_by(const Var *var, const char *op) {
    const ImportStatement *maker = var ? var->producer : NULL;
    return maker && maker->call && strcmp(maker->call->name, op) == 0 ? maker : NULL;
}

static Var *var_of(const ImportStatement *statement, const Expr *expr) {
    EACH (operand, statement->placeholders)
        if (operand->expr == expr && operand->term.kind == TERM_VAR)
            return operand->term.var;
    return NULL;
}

// A list of one stands for its item.
static const Expr *argument_at(const ImportStatement *statement, size_t place) {
    if (!statement || place >= statement->call->operands.count)
        return NULL;
    const Expr *expr = statement->call->operands.at[place];
    return expr->kind == EXPR_LIST && expr->operands.count == 1 ? expr->operands.at[0] : expr;
}

static Var *var_at(const ImportStatement *statement, size_t place) {
    return statement ? var_of(statement, argument_at(statement, place)) : NULL;
}

// INT64_MIN for anything else.
static int64_t integer_at(const ImportStatement *statement, size_t place) {
    const Expr *expr = argument_at(statement, place);
    return expr && expr->literal.kind == VALUE_INT ? expr->literal.integer : INT64_MIN;
}

static bool is_last_dim(const ImportStatement *statement, size_t place, int dim_count) {
    return integer_at(statement, place) == -1 || integer_at(statement, place) == dim_count - 1;
}

static Var *before(Var *var, const char *op) {
    return made_by(var, op) ? var_at(var->producer, 0) : var;
}

// What it is a view of; NULL if it is none.
static Var *viewed(Var *var) {
    Var *base = made_by(var, "reshape") ? before(var, "reshape") : before(var, "unsqueeze");
    return base == var ? NULL : base;
}

static Var *unviewed(Var *var) {
    while (viewed(var))
        var = viewed(var);
    return var;
}

// Whether it has so many dimensions, and begins with those of `ids`.
static bool is_by_choice(const Var *var, const Sorter *sorter, int dim_count) {
    return var && var->type->dim_count == dim_count &&
           var->type->sizes[0] == sorter->ids->type->sizes[0] &&
           var->type->sizes[1] == sorter->ids->type->sizes[1];
}

// The layer whose sorted ids (0) or order (1) the tensor is.
static Sorter *sorter_of(const Rewriter *rewriter, const Var *var, size_t result) {
    const ImportStatement *sort = made_by(var, "sort");
    return sort && sort->results.at[result] == var
               ? map_find(&rewriter->sorters, &sort, sizeof sort)
               : NULL;
}

static void find_sorter(Rewriter *rewriter, const ImportStatement *cumsum) {
    const ImportStatement *counts = made_by(var_at(cumsum, 0), "histc");
    Var *sorted = before(var_at(counts, 0), "to");
    const ImportStatement *sort = made_by(sorted, "sort");
    Var *ids = viewed(var_at(sort, 0));
    int64_t experts = integer_at(counts, 1);
    if (!ids || sort->results.count != 2 || sort->results.at[0] != sorted ||
        sort->call->operands.count != 1 || sorted->type->dim_count != 1 ||
        ids->type->dim_count != 2 || ids->type->dtype != SG_I64 || ids->type->sizes[1]->text ||
        experts < 2 || integer_at(counts, 2) != 0 || integer_at(counts, 3) != experts - 1 ||
        cumsum->results.at[0]->type->dtype != SG_I32)
        return;
    Sorter sorter = {sort, cumsum, ids, ids->type->sizes[1]->hint, .experts = experts};
    *map_slot(rewriter->model->arena, &rewriter->sorters, &sort, sizeof sort) =
        arena_copy(rewriter->model->arena, &sorter, sizeof sorter);
}

static Term integer_term(int64_t integer) {
    return literal_term((Value){VALUE_INT, .integer = integer});
}

// A statement that makes the same tensor as `old`.
static ImportStatement *replace(const Rewriter *rewriter, const ImportStatement *old,
                                const char *op, const Term *terms, size_t count) {
    ImportModel *model = rewriter->model;
    ImportStatement *statement = NEW(model->arena, ImportStatement);
    *statement = (ImportStatement){old->domain,
                                   op,
                                   "",
                                   .frame = old->frame,
                                   .result_count = 1,
                                   .index = old->index,
                                   .call = expr_add(model, NULL, EXPR_CALL, op)};
    PUSH(model->arena, statement->results, old->results.at[0]);
    for (size_t i = 0; i < count; i++) {
        PUSH(model->arena, statement->args, (Arg){"", .term = terms[i]});
        term_add(model, statement, statement->call, terms[i]);
    }
    return statement;
}

static bool is_float_matrix(const Var *var) {
    return var && var->type->dim_count == 2 && sg_dtype_is_float(var->type->dtype);
}

// Ids past the last expert stand for other ranks' experts, which an export of the whole model
// lacks.
static bool stays_in_range(const Sorter *sorter) {
    const ImportStatement *topk = sorter ? made_by(sorter->ids, "topk") : NULL;
    const Var *scores = var_at(topk, 0);
    return scores && scores->type->dim_count == 2 && topk->results.at[0] != sorter->ids &&
           !scores->type->sizes[1]->text && scores->type->sizes[1]->hint <= sorter->experts &&
           (is_last_dim(topk, 2, 2) || !argument_at(topk, 2));
}

static bool masks_nothing(const Rewriter *rewriter, const Var *masked) {
    const ImportStatement *test =
        made_by(unviewed(var_at(made_by(masked, "masked_fill"), 1)), "ge");
    const Sorter *sorter = sorter_of(rewriter, var_at(test, 0), 0);
    return stays_in_range(sorter) && integer_at(test, 1) >= sorter->experts &&
           var_at(masked->producer, 0)->type == masked->type;
}

static ImportStatement *rewrite_index(const Rewriter *rewriter, const ImportStatement *old) {
    Var *table = var_at(old, 0), *index = var_at(old, 1);
    const ImportStatement *tokens = made_by(index, "floor_divide"),
                          *clamp = made_by(index, "clamp");
    Sorter *sorter = sorter_of(rewriter, var_at(tokens, 0), 1);
    if (!is_float_matrix(table))
        return NULL;
    if (sorter && !sorter->has_dispatch && integer_at(tokens, 1) == sorter->choices &&
        table->type->sizes[0] == sorter->ids->type->sizes[0] &&
        old->index < sorter->cumsum->index) {
        Term terms[] = {var_term(table), var_term(sorter->ids), integer_term(sorter->experts)};
        ImportStatement *dispatch = replace(rewriter, old, "dispatch", terms, COUNT_OF(terms));
        PUSH(rewriter->model->arena, dispatch->results, sorter->cumsum->results.at[0]);
        dispatch->result_count = 2;
        sorter->has_dispatch = true;
        return dispatch;
    }
    sorter = sorter_of(rewriter, before(index, "clamp"), 0);
    if (!sorter || !sorter->has_dispatch ||
        table->type->sizes[0] != size_of_number(rewriter->model, sorter->experts) ||
        (clamp && !(stays_in_range(sorter) && integer_at(clamp, 1) <= 0 &&
                    integer_at(clamp, 2) >= sorter->experts - 1)))
        return NULL;
    Term terms[] = {var_term(table),
                    var_term(sorter->cumsum->results.at[0]),
                    {TERM_SIZE, .size = index->type->sizes[0]}};
    return replace(rewriter, old, "grouped_rows", terms, COUNT_OF(terms));
}

// The rows that a tensor puts back in the order of the tokens: by a scatter, or by the inverse
// order.
static Var *unsorted_rows(const Rewriter *rewriter, Var *var, Sorter **sorter) {
    const ImportStatement *copy = made_by(var, "index_copy"), *pick = made_by(var, "index");
    const ImportStatement *put = made_by(pick ? var_at(pick, 1) : var, "index_put");
    const ImportStatement *places = made_by(var_at(put, 2), "arange");
    *sorter = sorter_of(rewriter, copy ? var_at(copy, 2) : var_at(put, 1), 1);
    Var *rows = copy ? var_at(copy, 3) : pick ? var_at(pick, 0) : var_at(put, 2);
    bool fits =
        copy ? integer_at(copy, 1) == 0
             : !argument_at(put, 3) && (!pick || (places && (!argument_at(places, 1) ||
                                                             argument_at(places, 1)->keyword)));
    return *sorter && fits && is_float_matrix(rows) && rows->type == var->type ? rows : NULL;
}

// The earliest form of the weights that is [T, K].
static Var *weights_in(Var *view, const Sorter *sorter) {
    Var *weights = NULL;
    for (; view; view = viewed(view))
        weights = is_by_choice(view, sorter, 2) && is_float_matrix(view) ? view : weights;
    return weights;
}

// `sum(rows * unsqueeze(weights, -1), 1)`, where the weights may be missing.
typedef struct WeightedSum {
    Var *rows, *weights;
} WeightedSum;

static WeightedSum weighted_sum(const Var *total) {
    const ImportStatement *sum = made_by(total, "sum"), *product = made_by(var_at(sum, 0), "mul");
    if (!sum || sum->call->operands.count != 2 || integer_at(sum, 1) != 1)
        return (WeightedSum){0};
    if (!product)
        return (WeightedSum){.rows = var_at(sum, 0)};
    const ImportStatement *widening = made_by(var_at(product, 1), "unsqueeze");
    return is_last_dim(widening, 1, 3) ? (WeightedSum){var_at(product, 0), var_at(widening, 0)}
                                       : (WeightedSum){0};
}

// What a tensor is cut from, if it has that one's indices along dimension 0 from `start` on.
static Var *cut_from(const Var *piece, int64_t start) {
    const ImportStatement *split = made_by(piece, "split"), *slice = made_by(piece, "slice");
    if (slice)
        return integer_at(slice, 1) == 0 && integer_at(slice, 2) == start &&
                       integer_at(slice, 4) == 1
                   ? var_at(slice, 0)
                   : NULL;
    if (!split || (argument_at(split, 2) && integer_at(split, 2) != 0))
        return NULL;
    for (Var **earlier = split->results.at; *earlier != piece; earlier++)
        start -= (*earlier)->type->sizes[0]->hint;
    return start ? NULL : var_at(split, 0);
}

static bool are_same(Var *a, Var *b) {
    return a && b && a->type == b->type && unviewed(a) == unviewed(b);
}

// A large sum is taken in chunks of tokens.
static WeightedSum chunked_sum(const ImportStatement *cat) {
    const Expr *chunks = argument_at(cat, 0);
    const TensorType *type = cat->results.at[0]->type;
    WeightedSum whole = {0};
    int64_t start = 0;
    if (!chunks || (argument_at(cat, 1) && integer_at(cat, 1) != 0))
        return whole;
    EACH (operand, chunks->operands) {
        Var *chunk = var_of(cat, *operand);
        WeightedSum part = weighted_sum(before(chunk, "to"));
        WeightedSum cut = {cut_from(part.rows, start), cut_from(part.weights, start)};
        whole = whole.rows ? whole : cut;
        if (!are_same(cut.rows, whole.rows) || !are_same(cut.weights, whole.weights) ||
            part.rows->type->sizes[0] != part.weights->type->sizes[0] ||
            chunk->type->dtype != type->dtype)
            return (WeightedSum){0};
        start += part.rows->type->sizes[0]->hint;
    }
    return whole.rows && whole.rows->type->sizes[0] == type->sizes[0] ? whole : (WeightedSum){0};
}

static ImportStatement *rewrite_sum(const Rewriter *rewriter, const ImportStatement *old,
                                    WeightedSum sum) {
    Sorter *sorter;
    Var *rows = unsorted_rows(rewriter, unviewed(sum.rows), &sorter);
    if (!rows || !is_by_choice(sum.rows, sorter, 3) ||
        (sum.weights && !is_by_choice(sum.weights, sorter, 2)))
        return NULL;
    // Earlier versions weigh the rows while they are sorted.
    Var *weighed = masks_nothing(rewriter, rows) ? before(rows, "masked_fill") : rows;
    const ImportStatement *product = sum.weights ? NULL : made_by(weighed, "mul");
    const ImportStatement *widening = made_by(var_at(product, 1), "unsqueeze");
    const ImportStatement *pick = made_by(var_at(widening, 0), "index");
    if (sorter_of(rewriter, var_at(pick, 1), 1) == sorter &&
        var_at(pick, 0)->type->dim_count == 1 && is_last_dim(widening, 1, 2) &&
        is_float_matrix(var_at(product, 0))) {
        rows = var_at(product, 0);
        sum.weights = var_at(pick, 0);
    }
    Var *weights = weights_in(sum.weights, sorter);
    if (sum.weights && !weights)
        return NULL;
    Term terms[] = {var_term(rows), var_term(sorter->ids), var_term(weights)};
    return replace(rewriter, old, "combine", terms, weights ? 3 : 2);
}

static void add_cast(ImportModel *model, ImportStatement *statement) {
    Expr *cast = expr_add(model, NULL, EXPR_CALL, "to");
    const char *dtype = sg_dtype_name(statement->results.at[0]->type->dtype);
    PUSH(model->arena, cast->operands, statement->call);
    term_add(model, statement, cast, literal_term((Value){VALUE_STRING, .string = dtype}));
    statement->call = cast;
}

// NULL if it stays.
static ImportStatement *rewrite(const Rewriter *rewriter, const ImportStatement *old) {
    Var *result = old->results.at[0];
    if (made_by(result, "index"))
        return rewrite_index(rewriter, old);
    if (masks_nothing(rewriter, result))
        return replace(rewriter, old, "contiguous", (Term[]){var_term(var_at(old, 0))}, 1);
    if (!made_by(result, "cat"))
        return rewrite_sum(rewriter, old, weighted_sum(result));
    ImportStatement *statement = rewrite_sum(rewriter, old, chunked_sum(old));
    if (statement)
        add_cast(rewriter->model, statement);
    return statement;
}

// Makes these the model's statements, less those that are not needed.
static bool adopt(ImportModel *model, ImportStatement *const *statements, size_t count) {
    model->statements.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!statements[i])
            continue;
        PUSH(model->arena, model->statements, statements[i]);
        EACH (result, statements[i]->results) {
            (*result)->producer = statements[i];
            (*result)->live = false;
        }
    }
    return prune(model);
}

bool route_experts(ImportModel *model) {
    Rewriter rewriter = {.model = model};
    size_t count = model->statements.count;
    EACH (statement, model->statements)
        if (made_by((*statement)->results.at[0], "cumsum"))
            find_sorter(&rewriter, *statement);
    if (!rewriter.sorters.count)
        return true;
    ImportStatement **old = arena_copy(model->arena, model->statements.at, count * sizeof *old);
    ImportStatement **rewritten = NEW_ARRAY(model->arena, ImportStatement *, count);
    for (size_t i = 0; i < count; i++) {
        const ImportStatement *counts =
            made_by(var_at(made_by(old[i]->results.at[0], "cumsum"), 0), "histc");
        const Sorter *sorter = sorter_of(&rewriter, before(var_at(counts, 0), "to"), 0);
        if (sorter && sorter->cumsum == old[i] && sorter->has_dispatch)
            continue;
        ImportStatement *statement = rewrite(&rewriter, old[i]);
        rewritten[i] = statement ? statement : old[i];
    }
    if (!adopt(model, rewritten, count))
        return false;
    EACH (statement, model->statements)
        if (map_find(&rewriter.sorters, statement, sizeof *statement))
            return adopt(model, old, count);
    return true;
}
