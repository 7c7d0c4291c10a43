#include "front/declaration.h"

#include "syntax/keys.h"

#include <math.h>
#include <string.h>

bool dtype_read(Diag *diag, const Node *node, sg_dtype *dtype) {
    if (!node)
        return true;
    if (!node_expect(diag, node, NODE_SCALAR, "`dtype`"))
        return false;
    if (dtype_from_name(node->text, dtype))
        return true;
    Nearest nearest = {.typed = node->text};
    Text known = {.arena = diag->arena};
    for (sg_dtype each = 0; each < SG_DTYPE_COUNT; each++) {
        nearest_offer(&nearest, sg_dtype_name(each));
        text_format(&known, " %s", sg_dtype_name(each));
    }
    fail(diag, node->source, TAG_NAME, "unknown dtype `%s`", node->text);
    diag_note(diag, "the types are%s, also by PyTorch's names", text_string(&known));
    return diag_suggest(diag, &nearest);
}

// The same names that backticks allow in a statement.
bool check_tensor_name(Diag *diag, const Node *name) {
    const char *at = name->text;
    while ((unsigned char)*at >= ' ' && !strchr("`~\x7f", *at))
        at++;
    return (at != name->text && !*at) ||
           fail(diag, name->source, TAG_SYNTAX,
                "a tensor's name cannot be empty or hold `~`, a backtick or a control character");
}

bool declaration_read(Arena *arena, Diag *diag, const Entry *entry, Declaration *declaration) {
    const Node *node = entry->value, *shape = node, *range = node_get(node, "range");
    declaration->name = entry->key;
    declaration->layout = node_get(node, "layout");
    declaration->requires_grad = declaration->role == SG_PARAM;
    if (!check_tensor_name(diag, entry->key))
        return false;
    if (node->kind == NODE_MAPPING) {
        shape = node_section(node, "shape");
        if (!node_expect_keys(diag, node, tensor_keys, "a tensor") ||
            !dtype_read(diag, node_get(node, "dtype"), &declaration->dtype) ||
            !node_bool(diag, node_get(node, "frozen"), "`frozen`", &declaration->frozen) ||
            !node_bool(diag, node_get(node, "requires_grad"), "`requires_grad`",
                       &declaration->requires_grad))
            return false;
    }
    if (shape->kind == NODE_NULL) {
        fail(diag, entry->key->source, TAG_SYNTAX, "`%s` needs a shape", entry->key->text);
        return diag_help(diag, "write `name: [B, D]`, or `name: []` for a scalar");
    }
    return (declaration->shape = parse_node(arena, diag, shape)) &&
           (!range || (declaration->range = parse_node(arena, diag, range)));
}

typedef struct ResolvedDeclaration {
    const Shape *shape;
    double range[2];
    WrittenLayout *layout;
} ResolvedDeclaration;

static bool eval_range(Constants constants, const Declaration *declaration, double range[2]) {
    const Expr *expr = declaration->range;
    if (expr->kind != EXPR_LIST || expr->operands.count != 2)
        return fail(constants.diag, expr->source, TAG_SYNTAX, "`range` must be [low, high]");
    for (int i = 0; i < 2; i++)
        if (!constant_real(constants, expr->operands.at[i], "an end of `range`", &range[i]))
            return false;
    double least = is_inexact(declaration->dtype) ? range[0] : ceil(range[0]);
    return (isfinite(range[1] - range[0]) && least < range[1]) ||
           fail(constants.diag, expr->source, TAG_SHAPE,
                "`range` must be finite and hold a value; its high end is left out");
}

static const ResolvedDeclaration *resolve(Constants constants, const Declaration *declaration) {
    ResolvedDeclaration *resolved = NEW(constants.job->arena, ResolvedDeclaration);
    resolved->shape =
        constant_shape(constants, declaration->shape, declaration->dtype, declaration->name->text);
    if (!resolved->shape ||
        (declaration->range && !eval_range(constants, declaration, resolved->range)))
        return NULL;
    if (declaration->layout) {
        if (!(resolved->layout = written_layout_read(constants, declaration->layout)))
            return NULL;
        resolved->layout->precedence = PRECEDENCE_DECLARATION;
    }
    return resolved;
}

Tensor *declaration_apply(Constants constants, const Declaration *declaration, Map *cache,
                          Pins *pins) {
    Graph *graph = constants.job->graph;
    const void *key[] = {declaration, constants.env};
    const ResolvedDeclaration **known =
        (const ResolvedDeclaration **)map_slot(graph->arena, cache, key, sizeof key);
    const ResolvedDeclaration *resolved = *known =
        *known ? *known : resolve(constants, declaration);
    if (!resolved)
        return NULL;
    Tensor *tensor = graph_add_tensor(graph, declaration->role, declaration->dtype, resolved->shape,
                                      declaration->name->source);
    tensor->frozen = declaration->frozen;
    tensor->requires_grad = declaration->requires_grad;
    tensor->has_range = declaration->range;
    memcpy(tensor->range, resolved->range, sizeof tensor->range);
    if (resolved->layout)
        pins_claim(pins, tensor, resolved->layout);
    return tensor;
}
