// The expanded model: every tensor and op, with the pins and settings that steer the planner.
#pragma once

#include "base/diag.h"
#include "layout/layout.h"
#include "ops/rule.h"

typedef struct Op Op;
typedef struct Tensor Tensor;
typedef struct OpDef OpDef;
typedef VEC(Tensor *) Tensors;

typedef enum ValueKind {
    VALUE_NONE,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_REAL,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_TENSOR,
} ValueKind;

// What an expression gives.
typedef struct Value {
    ValueKind kind;
    union {
        struct {
            int64_t integer;       // a bool too
            const RunSize *varies; // as in a Shape
        };
        double real;
        const char *string;
        struct {
            const struct Value *at;
            size_t count;
        } list;
        Tensor *tensor;
    };
} Value;

typedef enum Role { ROLE_INPUT, ROLE_PARAM, ROLE_STATE, ROLE_COMPUTED } Role;
typedef enum Phase { PHASE_FORWARD, PHASE_BACKWARD } Phase;

// All the pins of one tensor, merged and checked against its shape. `inner` and tensor maps are
// already spelled as `SS`. Tensors with equal pins from the same lines may share one.
typedef struct Pin {
    AxisSet fixed;     // the axes given a placement
    AxisSet automatic; // the axes given `auto`
    sg_placement at[SG_MAX_AXES];
    Source sources[SG_MAX_AXES]; // of the pin that last set each axis
} Pin;

struct Tensor {
    const char *name;
    Strings aliases;
    size_t index; // in Graph.tensors
    Role role;
    sg_dtype dtype;
    const Shape *shape; // interned in Graph.shapes
    Source source;
    Op *producer;   // NULL unless computed
    const Pin *pin; // NULL when no pin matches

    bool frozen;    // a buffer or constant: a parameter without a gradient
    bool has_range; // for the values that `verify` makes up
    double range[2];
    Strings checkpoint_names; // of a parameter; none: its own name; several: joined

    Tensor *gradient; // of a tensor in `wrt`: the output `NAME.grad`
    Tensor *update;   // of a state: its next value
    bool sums_narrow; // a gradient that `backward` asks to have summed in this narrower type
};

// An op with its arguments and the types of its operands. Alike ops share one.
typedef struct Call {
    const OpDef *def;
    const char *op_name;
    const Rule *rule;

    // As kernels get them. An integer that follows a run-time size is at its maximum.
    const struct sg_arg *args;
    int arg_count;
} Call;

// Its id is the name of its first result.
struct Op {
    const Call *call;
    Tensor **operands; // the rule's inputs, then its results
    size_t index;      // in Graph.ops
    Phase phase;
    Source source;
    const Op *forward; // of a backward op: the op whose gradient it belongs to, if any

    // The inputs, one bit each, that hold terms of a parameter's gradient in a narrower type than
    // it is summed in. They must not be reduced on their way here.
    uint64_t narrow_terms;
};

typedef struct Output {
    const char *name; // as written, which may be an alias
    Tensor *tensor;
} Output;

typedef struct Link {
    double bandwidth, latency;
} Link;

typedef struct Hardware {
    double flops, memory_bandwidth;
    int64_t memory; // 0: no limit
    Source memory_source;
    Link links[SG_MAX_AXES];
} Hardware;

typedef struct Graph {
    Arena *arena;
    const char *name;     // a C identifier
    bool name_is_default; // it comes from the path, not from `name`
    Strings files;        // every file read, the plan first
    sg_mesh mesh;
    Source axis_sources[SG_MAX_AXES];
    Map shapes;
    Layouts layouts;
    VEC(RunSize *) run_sizes;

    Tensors tensors;
    Map names;           // every name and alias, to its Tensor
    VEC(Op *) ops;       // in execution order
    VEC(Output) outputs; // they end with the gradients

    bool strict, regather;
    AxisSet fsdp; // with the default already worked out
    int64_t optimizer_bytes;
    Hardware hardware;
} Graph;

// An empty graph on one device, with the default settings.
Graph *graph_new(Arena *arena);

// Appends a tensor that has no name yet.
Tensor *graph_add_tensor(Graph *graph, Role role, sg_dtype dtype, const Shape *shape,
                         Source source);

bool graph_has_backward(const Graph *graph);

const char *role_name(Role role);
