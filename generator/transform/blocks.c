#include "transform/blocks.h"

// More would only slow the search for a split.
enum { MOST_STATEMENTS = 1024 };

static const Scope *scope_of(const Op *op, bool by_statement) {
    const Scope *scope = op->results.at[0]->scope;
    return by_statement ? scope : scope->layer;
}

// The ops from the first that touches some tensor to the last.
typedef struct OpSpan {
    const Op *first, *last;
} OpSpan;

static void extend(OpSpan *span, const Op *op) {
    span->first = span->first && span->first->index < op->index ? span->first : op;
    span->last = span->last && span->last->index > op->index ? span->last : op;
}

// By Op.index: the last op that must be in its block. That holds for those that sort by the same
// `ids` of a mixture of experts, and for those that use a state which micro-batches pass on.
static const size_t *find_reaches(const Graph *graph) {
    OpSpan *spans = NEW_ARRAY(graph->arena, OpSpan, graph->tensors.count);
    EACH (op, graph->ops) {
        const SortedRows *rows = &(*op)->call->rule->rows;
        OpSpan *sorters =
            rows->sorting == SORTING_TOKENS ? &spans[(*op)->operands[rows->ids]->index] : NULL;
        if (sorters && (sorters->first || is_dispatch((*op)->call->rule)))
            extend(sorters, *op);
        EACH (input, (*op)->inputs)
            if ((*input)->update && graph->microbatches > 1) {
                extend(&spans[(*input)->index], *op);
                if ((*input)->update->producer)
                    extend(&spans[(*input)->index], (*input)->update->producer);
            }
    }
    size_t *reaches = NEW_ARRAY(graph->arena, size_t, graph->ops.count);
    for (const OpSpan *span = spans; span < spans + graph->tensors.count; span++)
        if (span->first && span->last->index > reaches[span->first->index])
            reaches[span->first->index] = span->last->index;
    return reaches;
}

void cut_into_blocks(Graph *graph, const bool *starts, int64_t stage_count) {
    int64_t layers = 0;
    for (size_t i = 0; i < graph->ops.count; i++) {
        const Scope *layer = scope_of(graph->ops.at[i], false);
        layers += layer && (!i || layer != scope_of(graph->ops.at[i - 1], false));
    }
    bool by_statement = layers < stage_count;
    size_t shortest = by_statement ? graph->ops.count / (MOST_STATEMENTS + (size_t)stage_count) : 0;
    const size_t *reaches = by_statement ? find_reaches(graph) : NULL;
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
        joined = reaches && reaches[i] > joined ? reaches[i] : joined;
        // No stage can make again what another hands it.
        EACH (input, op->inputs)
            if ((*input)->producer && (*input)->producer->block != op->block)
                (*input)->is_dropped = false;
    }
}
