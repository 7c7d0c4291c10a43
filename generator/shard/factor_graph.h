// The planning problem, as a factor graph. A vertex is a decision: an op's strategy, or the layout
// that a tensor is held in. A hyperedge carries a tensor from one vertex to others, and costs what
// its conversions cost.
#pragma once

#include "shard/strategy.h"

typedef struct Vertex Vertex;
typedef struct Hyperedge Hyperedge;
typedef struct RowRegion RowRegion;
typedef struct Duty Duty;

typedef enum VertexKind {
    VERTEX_OP,
    VERTEX_LEAF,   // an input, parameter or state
    VERTEX_PIN,    // a pinned result, from which its consumers start
    VERTEX_OUTPUT, // any other output
} VertexKind;

// The ports of a vertex that is not an op. A leaf's follower is its gradient or its next value.
enum { PORT_HELD, PORT_FOLLOWER };

struct Vertex {
    VertexKind kind;
    size_t index;
    const Rule *rule; // of a vertex that is not an op: the identity
    const Op *op;
    const Tensor *tensor; // that is held; of an op, its first result

    const Layout *pinned;   // of a held tensor: `R` along the free axes
    const Tensor *follower; // of a leaf
    AxisSet free;           // the axes along which the search may choose
    bool may_be_partial;    // along those
    const Layout *avoided;  // with `avoided_port`, a layout to do without if possible
    int avoided_port;
    double least_bytes, bytes_under; // a range for `vertex_bytes` to stay in; 0 sets no end

    const RowRegion *region; // whose rows it has, as `row_factor`: see routing.c
    int row_factor;
    bool by_expert;         // it may follow the experts
    const Vertex *obstacle; // of a `dispatch`: what keeps ranks from sorting their own tokens
    const Duty *duties;     // by axis, where a size has `per`: see own_rows.c

    Hyperedge **inputs; // by port: the hyperedge that it reads
    double *kept;       // by port: how many such shards stay in memory through the whole step
    double weight;      // how many alike vertices it stands for
    double share;       // its part of its class of alike vertices; 1 until they are tied
    const Strategy *strategy;
};

// One port of one vertex.
typedef struct Endpoint {
    Vertex *vertex;
    int port;
} Endpoint;

// What a hyperedge that carries nothing asks of the layouts at its two ends: see mirror.c.
typedef enum Bond { BOND_NONE, BOND_EQUAL, BOND_MIRROR } Bond;

struct Hyperedge {
    size_t index;
    const Tensor *tensor;
    const Tensor *stored; // the parameter or state that the tensor is, or is a view of
    AxisSet movable;      // moving it along any other axis is a last resort
    AxisSet unalike;      // ranks along these have their own versions of it
    AxisSet own_terms;    // along these, its terms must stay those of each rank's own rows
    bool stays_partial;   // it is too narrow to be reduced
    bool is_again;        // its conversions are made anew for the backward pass
    bool stays_whole;     // even a slice of it is a last resort
    bool is_unsteered;    // the framework cannot be told how to move it
    Bond bond;
    Endpoint source;
    VEC(Endpoint) sinks;
    double weight;
};

typedef struct FactorGraph {
    VEC(Vertex *) vertices; // in execution order
    VEC(Hyperedge *) edges; // in the order of their first sinks; then any bonds
} FactorGraph;

// With `keeps_copies`, the backward pass shares the forward pass's converted activations; without,
// it converts them again. Returns false after an error in a pin.
bool factor_graph_build(FactorGraph *factor_graph, Strategies *strategies, Diag *diag,
                        bool keeps_copies);

// The vertices' present strategies, by vertex index.
const Strategy **factor_graph_strategies(Arena *arena, const FactorGraph *factor_graph);
void factor_graph_set_strategies(const FactorGraph *factor_graph,
                                 const Strategy *const *strategies);
