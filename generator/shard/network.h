// The planning problem. A node is a decision: an op's strategy, or the layout that a tensor is held
// in. A net carries a tensor from one node to others, and costs what its conversions cost.
#pragma once

#include "shard/strategy.h"

typedef struct Vertex Vertex;
typedef struct Net Net;

typedef enum VertexKind {
    NODE_OP,
    NODE_LEAF,   // an input, parameter or state
    NODE_PIN,    // a pinned result, from which its consumers start
    NODE_OUTPUT, // any other output
} VertexKind;

// The ports of a node that is not an op. A leaf's follower is its gradient or its next value.
enum { PORT_HELD, PORT_FOLLOWER };

struct Vertex {
    VertexKind kind;
    size_t index;
    const Rule *rule; // of a node that is not an op: the identity
    const Op *op;
    const Tensor *tensor; // that is held; of an op, its first result

    const Layout *pinned;   // of a held tensor: `R` along the free axes
    const Tensor *follower; // of a leaf
    AxisSet free;           // the axes along which the search may choose
    bool may_be_partial;    // along those
    const Layout *avoided;  // with `avoided_port`, a layout to do without if possible
    int avoided_port;

    Net **inputs;  // by port: the net that it reads
    double *kept;  // by port: how many such shards stay in memory through the whole step
    double weight; // how many alike nodes it stands for
    const Strategy *strategy;
};

// One port of one node.
typedef struct End {
    Vertex *node;
    int port;
} End;

struct Net {
    size_t index;
    const Tensor *tensor;
    const Tensor *stored; // the parameter or state that the tensor is, or is a view of
    AxisSet movable;      // moving it along any other axis is a last resort
    bool stays_partial;   // it is too narrow to be reduced
    End source;
    VEC(End) sinks;
    double weight;
};

typedef struct Network {
    VEC(Vertex *) nodes; // in execution order
    VEC(Net *) nets;     // in the order of their first sinks
} Network;

// With `keeps_copies`, the backward pass shares the forward pass's converted activations; without,
// it converts them again. Returns false after an error in a pin.
bool network_build(Network *network, Strategies *strategies, Diag *diag, bool keeps_copies);

// The index of the last node that a net touches.
size_t net_last_node(const Net *net);

// The nodes' present strategies, by node index.
const Strategy **network_strategies(Arena *arena, const Network *network);
void network_set_strategies(const Network *network, const Strategy *const *strategies);

// One node for each set of alike nodes, weighted by their number, and likewise for nets.
// `*tied_of` gets, by node index, the node that stands for each. Alike nodes that now differ in
// strategy stay apart if there are several of each kind or, with `by_strategy`, always.
Network network_tie(Strategies *strategies, const Network *network, bool by_strategy,
                    Vertex ***tied_of);
