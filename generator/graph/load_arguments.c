// Meshes, shapes and layouts as the command line gives them.
#include "graph/dims.h"
#include "graph/load.h"
#include "graph/mesh.h"
#include "graph/written_layout.h"

#include <string.h>

static const Node *scalar_argument(Arena *arena, const char *label, const char *text) {
    SourceFile *file = NEW(arena, SourceFile);
    *file = (SourceFile){label, arena_string(arena, text, strlen(text)), strlen(text)};
    Node node = {NODE_SCALAR, .source = {file, 1, 1}, .text = file->text, .code = file->text};
    return arena_copy(arena, &node, sizeof node);
}

// `a=2,b=3` is read as the plan file's `{a: 2,b: 3}`.
bool load_mesh(Graph *graph, Diag *diag, const char *text) {
    Text mapping = {.arena = graph->arena};
    text_add(&mapping, *text == '{' ? "" : "{");
    for (const char *at = text; *at; at++)
        text_bytes(&mapping, *at == '=' ? ": " : at, *at == '=' ? 2 : 1);
    text_add(&mapping, *text == '{' ? "" : "}");
    const Node *mesh = yaml_read_argument(graph->arena, diag, "--mesh", text_string(&mapping));
    if (!mesh)
        return false;
    EACH (entry, *mesh)
        if (entry->value->kind == NODE_NULL)
            return fail(diag, NOWHERE, TAG_USAGE, "--mesh takes axes and sizes, as in dp=2,tp=4");
    return dims_read(graph, diag, mesh, &(Node){0}, (Strings){0});
}

typedef struct AxisSizes {
    Scope scope;
    const sg_mesh *mesh;
} AxisSizes;

static bool find_axis_size(const Scope *scope, const char *name, Value *value) {
    const sg_mesh *mesh = ((const AxisSizes *)scope)->mesh;
    int axis = mesh_axis(mesh, name);
    if (axis >= 0)
        *value = (Value){.kind = VALUE_INT, .integer = mesh->sizes[axis]};
    return axis >= 0;
}

const Shape *load_shape(Graph *graph, Diag *diag, const char *text) {
    AxisSizes sizes = {{.find = find_axis_size}, &graph->mesh};
    const Node *node = scalar_argument(graph->arena, "--shape", *text ? text : "[]");
    Expr *expr = parse_node(graph->arena, diag, node);
    if (!expr)
        return NULL;
    Expr alone = {.kind = EXPR_LIST, .source = expr->source, .operands = {&expr, 1, 1}};
    return constant_shape((Constants){graph, diag, &sizes.scope},
                          expr->kind == EXPR_LIST ? expr : &alone, SG_U8, "the tensor");
}

const Layout *load_layout(Graph *graph, Diag *diag, const Shape *shape, const char *text) {
    AxisSizes sizes = {{.find = find_axis_size}, &graph->mesh};
    text += strspn(text, " ");
    const Node *node =
        strchr(text, ':')
            ? yaml_read_argument(graph->arena, diag, "LAYOUT",
                                 *text == '{' ? text : arena_format(graph->arena, "{%s}", text))
            : scalar_argument(graph->arena, "LAYOUT", text);
    const WrittenLayout *written =
        node ? written_layout_read((Constants){graph, diag, &sizes.scope}, node) : NULL;
    if (!written)
        return NULL;
    Claims claims = {0};
    claims_add(&claims, written);
    const Pin *pin = claims_settle(graph, diag, &claims, shape, "the tensor");
    if (pin && pin->automatic)
        fail(diag, node->source, TAG_LAYOUT, "`auto` has a meaning only in a plan");
    return pin && !pin->automatic ? layout_of(&graph->layouts, shape, pin->at, NULL) : NULL;
}
