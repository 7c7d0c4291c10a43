#include "ir/check.h"

static const char *check_op(const Graph *graph, const Op *op) {
    const Rule *rule = op->call->rule;
    if (op->index && graph->ops.at[op->index - 1]->phase > op->phase)
        return "comes after a later phase";
    for (int port = 0; port < rule->input_count + rule->result_count; port++) {
        const Tensor *tensor = op->operands[port];
        if (tensor->index >= graph->tensors.count || graph->tensors.at[tensor->index] != tensor)
            return "has an operand that is not in the graph";
        if (tensor->shape != rule->ports.at[port].shape ||
            tensor->dtype != rule->ports.at[port].dtype)
            return "has an operand that its rule does not describe";
        if (port >= rule->input_count ? tensor->producer != op
                                      : tensor->producer && tensor->producer->index >= op->index)
            return "reads a tensor that is not yet made, or makes one that another op makes";
    }
    return NULL;
}

const char *graph_check(const Graph *graph) {
    EACH (entry, graph->tensors) {
        const Tensor *tensor = *entry;
        if (!tensor->name || !tensor->scope || map_find_name(&graph->names, tensor->name) != tensor)
            return arena_format(graph->arena, "tensor %zu has no name of its own", tensor->index);
        if (!tensor->producer == (tensor->role == SG_COMPUTED))
            return arena_format(graph->arena, "`%s` has the wrong role", tensor->name);
    }
    for (size_t i = 0; i < graph->ops.count; i++) {
        const Op *op = graph->ops.at[i];
        const char *fault = op->index == i ? check_op(graph, op) : "is misnumbered";
        if (fault)
            return arena_format(graph->arena, "the op `%s` %s", op_id(op), fault);
    }
    return NULL;
}

static void dump_tensor(Text *out, const char *before, const Tensor *tensor) {
    text_format(out, "%s%s: %s %s", before, tensor->name, sg_dtype_name(tensor->dtype),
                shape_text(out->arena, tensor->shape));
}

void graph_dump(Text *out, const Graph *graph) {
    EACH (tensor, graph->tensors)
        if (!(*tensor)->producer) {
            dump_tensor(out, "", *tensor);
            text_format(out, " = %s\n", role_name((*tensor)->role));
        }
    EACH (op, graph->ops) {
        EACH (result, (*op)->results)
            dump_tensor(out, result == (*op)->results.at ? "" : ", ", *result);
        text_format(out, " = %s(", (*op)->call->op_name);
        EACH (input, (*op)->inputs)
            text_format(out, "%s%s", input == (*op)->inputs.at ? "" : ", ", (*input)->name);
        text_add(out, ")\n");
    }
}
