// An export's statements are consecutive in the plan, so a node's ops are those after the last of
// the node before it, up to the one that makes its last statement's results.
#include "import/passes.h"
#include "ir/export.h"

static const Tensor *tensor_named(const Graph *graph, const Var *var) {
    return var->name ? map_find_name(&graph->names, var->name) : NULL;
}

static OpPort port_of(const ExportNode *node, const Tensor *tensor, bool is_result) {
    EACH (op, node->ops) {
        size_t first = is_result ? (*op)->inputs.count : 0;
        for (size_t i = 0; i < (is_result ? (*op)->results.count : (*op)->inputs.count); i++)
            if ((*op)->operands[first + i] == tensor)
                return (OpPort){*op, (int)(first + i)};
    }
    return (OpPort){0};
}

// The operand that is also its first result; -1 if there is none.
static int passed_operand(const Graph *graph, const ImportNode *node) {
    const Tensor *result = tensor_named(graph, node->results.at[0]);
    EACH (operand, node->operands)
        if (*operand == node->results.at[0] || (result && tensor_named(graph, *operand) == result))
            return (int)(operand - node->operands.at);
    return -1;
}

static const char *node_name(Arena *arena, Map *counts, const ImportNode *node) {
    const char *path = node->frame->path;
    const char *name = arena_format(arena, "%s%s%s", path, *path ? "." : "", node->op);
    size_t **count = (size_t **)map_name_slot(arena, counts, name);
    *count = *count ? *count : NEW(arena, size_t);
    return (**count)++ ? arena_format(arena, "%s_%zu", name, **count - 1) : name;
}

static void find_ports(const Graph *graph, const ImportNode *from, ExportNode *node) {
    EACH (operand, from->operands)
        PUSH(graph->arena, node->operands, port_of(node, tensor_named(graph, *operand), false));
    EACH (result, from->results) {
        OpPort port = port_of(node, tensor_named(graph, *result), true);
        node->is_entangled |= !port.op && (*result)->live;
        PUSH(graph->arena, node->results, port);
    }
}

void import_attach(const Import *import, Graph *graph) {
    const ImportModel *model = &import->model;
    Arena *arena = graph->arena;
    Export *export = NEW(arena, Export);
    Map counts = {0};
    size_t next_statement = 0, next_op = 0;
    while (next_op < graph->ops.count && graph->ops.at[next_op]->source.file != &import->file)
        next_op++;
    EACH (from, model->nodes) {
        ExportNode node = {from->op, node_name(arena, &counts, from),
                           .passes = passed_operand(graph, from),
                           .is_entangled = from->is_entangled};
        size_t end = next_op;
        for (; next_statement < model->statements.count &&
               model->statements.at[next_statement]->index < from->end;
             next_statement++)
            EACH (result, model->statements.at[next_statement]->results) {
                const Tensor *tensor = tensor_named(graph, *result);
                if (tensor && tensor->producer && tensor->producer->index >= end)
                    end = tensor->producer->index + 1;
            }
        if (end == next_op && node.passes < 0)
            continue;
        ExportNode *added = arena_copy(arena, &node, sizeof node);
        for (; next_op < end; next_op++) {
            graph->ops.at[next_op]->node = added;
            PUSH(arena, added->ops, graph->ops.at[next_op]);
        }
        if (added->ops.count)
            find_ports(graph, from, added);
        PUSH(arena, export->nodes, added);
    }
    EACH (constant, model->constants)
        PUSH(arena, export->constants, (ExportConstant){constant->name, constant->term.literal});
    graph->export = export;
}
