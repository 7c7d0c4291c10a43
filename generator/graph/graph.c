#include "graph/graph.h"

Graph *graph_new(Arena *arena) {
    Graph *graph = NEW(arena, Graph);
    graph->arena = arena;
    graph->layouts = (Layouts){.arena = arena, .mesh = &graph->mesh};
    graph->regather = true;
    graph->hardware = (Hardware){.flops = 989e12, .memory_bandwidth = 3.35e12};
    for (int axis = 0; axis < SG_MAX_AXES; axis++)
        graph->hardware.links[axis] = (Link){.bandwidth = 100e9, .latency = 5e-6};
    return graph;
}

Tensor *graph_add_tensor(Graph *graph, Role role, sg_dtype dtype, const Shape *shape,
                         Source source) {
    Tensor *tensor = NEW(graph->arena, Tensor);
    tensor->index = graph->tensors.count;
    tensor->role = role;
    tensor->dtype = dtype;
    tensor->shape = shape_intern(graph->arena, &graph->shapes, shape);
    tensor->source = source;
    PUSH(graph->arena, graph->tensors, tensor);
    return tensor;
}

bool graph_has_backward(const Graph *graph) {
    return graph->ops.count && graph->ops.at[graph->ops.count - 1]->phase == PHASE_BACKWARD;
}

const char *role_name(Role role) {
    static const char *const names[] = {"input", "param", "state", "computed"};
    return names[role];
}
