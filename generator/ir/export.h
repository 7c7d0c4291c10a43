// The nodes of an exported model, and the ops that each became. A framework that runs the model's
// own graph is told the plan in these terms. They are recorded only for `--target`.
#pragma once

#include "ir/graph.h"

typedef struct OpPort {
    const Op *op; // NULL: the plan does not read, or make, that tensor
    int port;
} OpPort;

typedef VEC(OpPort) OpPorts;

static inline const Tensor *port_tensor(OpPort port) {
    return port.op->operands[port.port];
}

// A tensor is a string: its name or that of its node, then `[i]` for any result but the first.
// "_" stands for what the plan does not depend on.
typedef struct ExportArgument {
    const char *name;
    Value value;
} ExportArgument;

typedef VEC(ExportArgument) ExportArguments;

typedef struct ExportNode {
    const char *op;   // the framework's name for it
    const char *name; // its module's path and its op, counted among all that module's nodes
    OpPorts operands, results;
    ExportArguments arguments;
    VEC(const Op *) ops;
    int passes; // without ops: its results are its operands from this one on
    bool
        is_entangled; // its values are not those of its operands' nodes, as after a write to a view
} ExportNode;

typedef struct Export {
    VEC(const ExportNode *) nodes;
    ExportArguments inputs; // flattened; here a tensor is a VALUE_TENSOR
    Strings argument_names; // of `forward`
    const char *nesting;    // of the inputs in those, as the framework writes it
    ExportArguments outputs;
} Export;

// Whether it is made of several ops, not counting casts before the last.
static inline bool node_is_composite(const ExportNode *node) {
    for (size_t i = 0; node && i + 1 < node->ops.count; i++)
        if (!node->ops.at[i]->call->rule->is_view ||
            node->ops.at[i]->inputs.at[0]->shape != node->ops.at[i]->results.at[0]->shape)
            return true;
    return false;
}
