// Meshes, shapes and layouts as the command line gives them.
#include "front/dims.h"
#include "front/load.h"
#include "front/mesh.h"
#include "front/written_layout.h"

#include <string.h>

static const Node *scalar_argument(Arena *arena, const char *label, const char *text) {
    SourceFile *file = NEW(arena, SourceFile);
    *file = (SourceFile){label, arena_string(arena, text, strlen(text)), .size = strlen(text)};
    Node node = {NODE_SCALAR, .source = {file, 1, 1}, .text = file->text, .code = file->text};
    return arena_copy(arena, &node, sizeof node);
}

// `a=2,b=3` is read as the plan file's `{a: 2,b: 3}`.
bool load_mesh(Job *job, Diag *diag, const char *text) {
    Text mapping = {.arena = job->arena};
    text_add(&mapping, *text == '{' ? "" : "{");
    for (const char *at = text; *at; at++)
        text_bytes(&mapping, *at == '=' ? ": " : at, *at == '=' ? 2 : 1);
    text_add(&mapping, *text == '{' ? "" : "}");
    const Node *mesh = yaml_read_argument(job->arena, diag, "--mesh", text_string(&mapping));
    if (!mesh)
        return false;
    EACH (entry, *mesh)
        if (entry->value->kind == NODE_NULL)
            return fail(diag, NOWHERE, TAG_USAGE, "--mesh takes axes and sizes, as in dp=2,tp=4");
    return dims_read(job, diag, mesh, &(Node){0}, (Strings){0}, 0);
}

typedef struct AxisSizes {
    Env env;
    const Target *target;
} AxisSizes;

static bool find_axis_size(const Env *env, const char *name, Value *value) {
    const Target *target = ((const AxisSizes *)env)->target;
    int axis = mesh_axis(&target->mesh, name);
    *value = (Value){.kind = VALUE_INT, .integer = axis < 0 ? 1 : target->mesh.sizes[axis]};
    return mesh_written_axis(target, name) >= 0;
}

const Shape *load_shape(Job *job, Diag *diag, const char *text) {
    AxisSizes sizes = {{.find = find_axis_size}, job->target};
    const Node *node = scalar_argument(job->arena, "--shape", *text ? text : "[]");
    Expr *expr = parse_node(job->arena, diag, node);
    if (!expr)
        return NULL;
    Expr alone = {.kind = EXPR_LIST, .source = expr->source, .operands = {&expr, 1, 1}};
    return constant_shape((Constants){job, diag, &sizes.env},
                          expr->kind == EXPR_LIST ? expr : &alone, SG_U8, "the tensor");
}

const Layout *load_layout(Job *job, Diag *diag, const Shape *shape, const char *text) {
    AxisSizes sizes = {{.find = find_axis_size}, job->target};
    text += strspn(text, " ");
    const Node *node =
        strchr(text, ':')
            ? yaml_read_argument(job->arena, diag, "LAYOUT",
                                 *text == '{' ? text : arena_format(job->arena, "{%s}", text))
            : scalar_argument(job->arena, "LAYOUT", text);
    const WrittenLayout *written =
        node ? written_layout_read((Constants){job, diag, &sizes.env}, node) : NULL;
    if (!written)
        return NULL;
    Claims claims = {0};
    claims_add(&claims, written);
    const Pin *pin = claims_settle(job, diag, &claims, shape, "the tensor");
    if (pin && pin->automatic)
        fail(diag, node->source, TAG_LAYOUT, "`auto` has a meaning only in a plan");
    return pin && !pin->automatic ? layout_of(&job->target->layouts, shape, pin->at, NULL) : NULL;
}
