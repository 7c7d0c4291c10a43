// What a vertex's strategies are, and what they mean for its ports.
#pragma once

#include "shard/factor_graph.h"

static inline int vertex_port_count(const Vertex *vertex) {
    if (vertex->op)
        return vertex->rule->input_count + vertex->rule->result_count;
    return vertex->follower ? 2 : 1;
}

static inline const Tensor *vertex_tensor(const Vertex *vertex, int port) {
    if (vertex->op)
        return vertex->op->operands[port];
    return port == PORT_FOLLOWER ? vertex->follower : vertex->tensor;
}

// The rule of a vertex that only holds a tensor. `known` remembers them.
const Rule *identity_rule(Arena *arena, Map *known, const Tensor *tensor);

// True for a job without one.
bool framework_allows(const Job *job, const Vertex *vertex, const Strategy *strategy);

// NULL where the vertex's rule or pin, or the framework, forbids these choices. With any axes
// `absent`, no layout is the pinned one, so the pin is not checked.
const Strategy *vertex_strategy(Strategies *strategies, const Vertex *vertex,
                                const Choice *const *choices, AxisSet absent);

// For a vertex that holds a tensor: its pin, and `wish` along its free axes. NULL if they do not
// fit.
const Layout *layout_allowed(Layouts *layouts, const Vertex *vertex, const Layout *wish);

// The strategy of an identity rule that holds its tensor so.
const Strategy *strategy_holding(Strategies *strategies, const Rule *identity,
                                 const Layout *layout);

// NULL only where a gradient's own pin does not fit its parameter's layout.
const Layout *vertex_layout(Layouts *layouts, const Vertex *vertex, const Strategy *strategy,
                            int port);

static inline const Layout *endpoint_layout(Layouts *layouts, Endpoint endpoint) {
    return vertex_layout(layouts, endpoint.vertex, endpoint.vertex->strategy, endpoint.port);
}

// What a pin sets, with `others` along the other axes. NULL, with a `problem`, if it does not fit.
const Layout *layout_pinned(Layouts *layouts, const Pin *pin, const Layout *others,
                            const char **problem);
