#include "transform/blocks.h"

// More would only slow the search for a split.
enum { MOST_STATEMENTS = 1024 };

static const Scope *scope_of(const Op *op, bool by_statement) {
    const Scope *scope = op->results.at[0]->scope;
    return by_statement ? scope : scope->layer;
}

// By Tensor.index, for the `ids` of a mixture of experts: the last op that sorts by them.
static const size_t *find_last_sorters(const Graph *graph) {
    size_t *lasts = NEW_ARRAY(graph->arena, size_t, graph->tensors.count);
    EACH (op, graph->ops)
        if ((*op)->call->rule->rows.sorting == SORTING_TOKENS)
            lasts[(*op)->operands[(*op)->call->rule->rows.ids]->index] = (*op)->index;
    return lasts;
}

void cut_into_blocks(Graph *graph, const bool *starts, int64_t stage_count) {
    int64_t layers = 0;
    for (size_t i = 0; i < graph->ops.count; i++) {
        const Scope *layer = scope_of(graph->ops.at[i], false);
        layers += layer && (!i || layer != scope_of(graph->ops.at[i - 1], false));
    }
    bool by_statement = layers < stage_count;
    size_t shortest = by_statement ? graph->ops.count / (MOST_STATEMENTS + (size_t)stage_count) : 0;
    const size_t *last_sorters = by_statement ? find_last_sorters(graph) : NULL;
    for (size_t i = 0, start = 0, joined = 0; i < graph->ops.count; i++) {
        Op *op = graph->ops.at[i];
        const Scope *scope = scope_of(op, by_statement);
        if (!i || starts[i] ||
            (scope != scope_of(graph->ops.at[i - 1], by_statement) && i - start >= shortest &&
             i > joined)) {
            PUSH(graph->arena, graph->blocks, scope);
            start = i;
        }
        op->block = (int)graph->blocks.count - 1;
        if (last_sorters && is_dispatch(op->call->rule)) {
            size_t last = last_sorters[op->operands[op->call->rule->rows.ids]->index];
            joined = last > joined ? last : joined;
        }
        // No stage can make again what another hands it.
        EACH (input, op->inputs)
            if ((*input)->producer && (*input)->producer->block != op->block)
                (*input)->is_dropped = false;
    }
}
