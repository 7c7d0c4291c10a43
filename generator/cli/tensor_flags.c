#include "cli/tensor_flags.h"

Graph *invocation_layouts(Invocation *call, const Layout *layouts[MOST_OPERANDS]) {
    Graph *graph = graph_new(call->arena);
    if (!load_mesh(graph, call->diag, call->values[OPTION_MESH]))
        return NULL;
    const Shape *shape = load_shape(graph, call->diag, call->values[OPTION_SHAPE]);
    if (!shape)
        return NULL;
    for (int i = 0; i < MOST_OPERANDS && call->operands[i]; i++) {
        layouts[i] = load_layout(graph, call->diag, shape, call->operands[i]);
        if (!layouts[i])
            return NULL;
    }
    return graph;
}
