// What a node's strategies are, and what they mean for its ports.
#pragma once

#include "shard/network.h"

static inline int node_port_count(const Vertex *node) {
    if (node->op)
        return node->rule->input_count + node->rule->result_count;
    return node->follower ? 2 : 1;
}

static inline const Tensor *node_tensor(const Vertex *node, int port) {
    if (node->op)
        return node->op->operands[port];
    return port == PORT_FOLLOWER ? node->follower : node->tensor;
}

// The rule of a node that only holds a tensor. `known` remembers them.
const Rule *identity_rule(Arena *arena, Map *known, const Tensor *tensor);

// NULL where the node's rule or pin forbids these choices. With any axes `absent`, no layout is
// the pinned one, so the pin is not checked.
const Strategy *node_strategy(Strategies *strategies, const Vertex *node,
                              const Choice *const *choices, AxisSet absent);

// For a node that holds a tensor: its pin, and `wish` along its free axes. NULL if they do not fit.
const Layout *layout_allowed(Layouts *layouts, const Vertex *node, const Layout *wish);

// The strategy of an identity rule that holds its tensor so.
const Strategy *strategy_holding(Strategies *strategies, const Rule *identity,
                                 const Layout *layout);

// NULL only where a gradient's own pin does not fit its parameter's layout.
const Layout *node_layout(Layouts *layouts, const Vertex *node, const Strategy *strategy, int port);

static inline const Layout *end_layout(Layouts *layouts, End end) {
    return node_layout(layouts, end.node, end.node->strategy, end.port);
}

// What a pin sets, with `others` along the other axes. NULL, with a `problem`, if it does not fit.
const Layout *layout_pinned(Layouts *layouts, const Pin *pin, const Layout *others,
                            const char **problem);
