// The stages that turn a plan file into a graph, in order.
#include "graph/load.h"

#include "graph/checkpoint.h"
#include "graph/count.h"
#include "graph/dims.h"
#include "graph/expand.h"
#include "graph/hardware.h"
#include "graph/mesh.h"
#include "graph/styles.h"
#include "graph/training.h"
#include "read/document.h"

#include <ctype.h>
#include <string.h>

// Each run of other characters becomes one `_`.
static const char *identifier_from(Arena *arena, const char *text, size_t length) {
    Text name = {.arena = arena};
    if (!isalpha((unsigned char)*text) || !length)
        text_add(&name, "plan_");
    for (size_t i = 0; i < length; i++) {
        if (isalnum((unsigned char)text[i]))
            text_char(&name, text[i]);
        else if (name.at[name.count - 1] != '_' || (text[i] == '_' && i))
            text_char(&name, '_');
    }
    return text_string(&name);
}

static bool read_name(Graph *graph, Diag *diag, const Node *name) {
    if (name && !node_expect(diag, name, NODE_SCALAR, "`name`"))
        return false;
    const char *path = graph->files.at[0], *slash = strrchr(path, '/');
    const char *text = name ? name->text : slash ? slash + 1 : path;
    const char *dot = name ? NULL : strrchr(text, '.');
    graph->name = identifier_from(graph->arena, text, dot ? (size_t)(dot - text) : strlen(text));
    graph->name_is_default = !name;
    return true;
}

static AxisSet axes_that_split_inputs(const Graph *graph) {
    AxisSet axes = 0;
    EACH (tensor, graph->tensors) {
        const Pin *pin = (*tensor)->role == ROLE_INPUT ? (*tensor)->pin : NULL;
        for (int axis = 0; pin && axis < graph->mesh.axis_count; axis++)
            axes |= (AxisSet)((pin->at[axis].pieces > 0) << axis);
    }
    return axes;
}

static bool read_fsdp(Graph *graph, Diag *diag, const Node *node) {
    bool wanted = true;
    if (!node || (mesh_axis(&graph->mesh, node->text) < 0 && node_is_bool(node, &wanted))) {
        graph->fsdp = wanted ? axes_that_split_inputs(graph) : 0;
        return true;
    }
    const Node *list = node_scalars(graph->arena, diag, node, "`fsdp`");
    if (!list)
        return false;
    EACH (item, *list) {
        int axis = mesh_expect_axis(&graph->mesh, diag, item->value->text, item->value->source);
        if (axis < 0)
            return false;
        graph->fsdp |= (AxisSet)(1 << axis);
    }
    return true;
}

// A gradient that is listed comes with the others, at the end; it is checked once they exist.
static bool add_outputs(const Names *names, const Node *outputs) {
    Graph *graph = names->graph;
    Map listed = {0};
    EACH (item, *outputs) {
        const char *name = item->value->text;
        void **seen = map_name_slot(graph->arena, &listed, name);
        if (*seen || (is_gradient_name(name) && !map_find_name(&graph->names, name)))
            continue;
        if (!(*seen = names_expect(names, "", item->value)))
            return false;
        PUSH(graph->arena, graph->outputs, (Output){name, *seen});
    }
    return true;
}

static bool check_listed_gradients(const Names *names, const Node *outputs) {
    Graph *graph = names->graph;
    bool *delivered = NEW_ARRAY(graph->arena, bool, graph->tensors.count);
    EACH (output, graph->outputs)
        delivered[output->tensor->index] = true;
    EACH (item, *outputs) {
        const Tensor *tensor = map_find_name(&graph->names, item->value->text);
        if (!tensor || !delivered[tensor->index])
            return fail(names->diag, item->value->source, TAG_NAME,
                        "`%s` is not among the gradients that `backward` asks for",
                        item->value->text);
    }
    return true;
}

static bool build_tensors(Constants constants, const Node *root) {
    Graph *graph = constants.graph;
    Diag *diag = constants.diag;
    const Modules *modules = modules_read(graph->arena, diag, root);
    Pins *pins = modules ? pins_read(constants, node_section(root, "layouts")) : NULL;
    if (!pins || !count_expansion(constants, modules))
        return false;
    Builder builder = {graph, diag, library_new(graph->arena), .default_dtype = modules->dtype};
    Names names = {graph, diag, .tensors = &graph->names};
    return expand_plan(&builder, modules, constants.scope, &names, pins) &&
           add_outputs(&names, modules->top.outputs) &&
           styles_apply(&names, pins, node_section(root, "styles")) &&
           checkpoint_apply(&names, node_section(root, "checkpoint")) &&
           training_apply(&builder, constants.scope, &names, node_get(root, "backward")) &&
           check_listed_gradients(&names, modules->top.outputs) && pins_settle(pins, &names);
}

static bool build(Graph *graph, Diag *diag, const Node *root, const LoadOptions *options) {
    const Scope *dims = dims_read(graph, diag, node_section(root, "mesh"),
                                  node_section(root, "dims"), options->defines);
    Constants constants = {graph, diag, dims};
    bool ok = dims && read_name(graph, diag, node_get(root, "name")) &&
              mesh_read_ranks(constants, node_get(root, "ranks")) &&
              hardware_read(constants, node_section(root, "hardware")) &&
              node_bool(diag, node_get(root, "strict"), "`strict`", &graph->strict) &&
              node_bool(diag, node_get(root, "regather"), "`regather`", &graph->regather) &&
              build_tensors(constants, root) && read_fsdp(graph, diag, node_get(root, "fsdp"));
    graph->strict |= options->strict;
    return ok;
}

Graph *graph_load_text(Arena *arena, Diag *diag, const char *path, const char *text, size_t size,
                       const LoadOptions *options) {
    Document document;
    if (!document_read(arena, diag, path, text, size, &document))
        return NULL;
    Graph *graph = graph_new(arena);
    graph->files = document.files;
    bool built = build(graph, diag, document.root, options);
    EACH (export, document.exports)
        built = built && export_check(diag, *export, graph);
    return built ? graph : NULL;
}

Graph *graph_load(Arena *arena, Diag *diag, const char *path, const LoadOptions *options) {
    return graph_load_text(arena, diag, path, NULL, 0, options);
}
