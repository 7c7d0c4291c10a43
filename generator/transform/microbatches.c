#include "transform/microbatches.h"

#include "ops/library.h"
#include "ops/values.h"

// The tensor that has the names keeps them, and trades places with a new one.
Tensor *average_loss(Builder *builder, Tensor *loss) {
    Graph *graph = builder->graph;
    size_t first = graph->ops.count;
    Value mean;
    if (!APPLY(builder, &mean, "average", tensor_value(loss)))
        return NULL;
    Tensor *each = mean.tensor;
    Op *average = each->producer;
    average->source = each->source = loss->source;
    each->name = arena_format(graph->arena, "%s~each", loss->name);
    each->scope = loss->scope;
    each->is_intermediate = true;
    *map_name_slot(graph->arena, &graph->names, each->name) = each;

    size_t last = each->index;
    graph->tensors.at[each->index = loss->index] = each;
    graph->tensors.at[loss->index = last] = loss;
    each->producer = loss->producer;
    loss->producer = average;
    EACH (op, graph->ops)
        for (size_t port = 0; port < (*op)->inputs.count + (*op)->results.count; port++)
            (*op)->operands[port] = (*op)->operands[port] == loss ? each : (*op)->operands[port];
    EACH (tensor, graph->tensors)
        (*tensor)->update = (*tensor)->update == loss ? each : (*tensor)->update;
    average->results.at[0] = loss;
    hoist_ops(graph, first);
    return each;
}

void hoist_ops(Graph *graph, size_t first) {
    size_t count = graph->ops.count;
    if (!first)
        return;
    Arena *scratch = arena_scratch(graph->arena);
    size_t *anchors = NEW_ARRAY(scratch, size_t, count),
           *ends = NEW_ARRAY(scratch, size_t, first + 1);
    for (size_t i = 0; i < count; i++) {
        const Op *op = graph->ops.at[i], *last = NULL;
        for (size_t k = 0; i >= first && k < op->inputs.count; k++) {
            const Op *maker = op->inputs.at[k]->producer;
            if (maker && maker->phase == op->phase &&
                (!last || anchors[maker->index] > anchors[last->index]))
                last = maker;
        }
        anchors[i] = last ? anchors[last->index] : i < first ? i : first - 1;
        ends[anchors[i] + 1]++;
    }
    for (size_t i = 1; i < first; i++)
        ends[i] += ends[i - 1];
    Op **ops = arena_copy(scratch, graph->ops.at, count * sizeof *ops);
    for (size_t i = first; i < count; i++)
        ops[i]->block = ops[anchors[i]]->block;
    for (size_t i = 0; i < count; i++)
        graph->ops.at[ops[i]->index = ends[anchors[i]]++] = ops[i];
    arena_free(scratch);
}
