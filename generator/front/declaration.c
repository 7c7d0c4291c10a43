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
    if (!check_tensor_name(diag, entry->key))
        return false;
    if (node->kind == NODE_MAPPING) {
        shape = node_section(node, "shape");
        if (!node_expect_keys(diag, node, tensor_keys, "a tensor") ||
            !dtype_read(diag, node_get(node, "dtype"), &declaration->dtype) ||
            !node_bool(diag, node_get(node, "frozen"), "`frozen`", &declaration->frozen))
            return false;
    }
    if (shape->kind == NODE_NULL) {
        fail(diag, entry->key->source, TAG_SYNTAX, "`%s` needs a shape", entry->key->text);
        return diag_help(diag, "write `name: [B, D]`, or `name: []` for a scalar");
    }
    return (declaration->shape = parse_node(arena, diag, shape)) &&
           (!range || (declaration->range = parse_node(arena, diag, range)));
}

typedef struct Meaning {
    const Shape *shape;
    double range[2];
    WrittenLayout *layout;
} Meaning;

static bool eval_range(Constants constants, const Declaration *declaration, double range[2]) {
    const Expr *expr = declaration->range;
    if (expr->kind != EXPR_LIST || expr->operands.count != 2)
        return fail(constants.diag, expr->source, TAG_SYNTAX, "`range` must be [low, high]");
    for (int i = 0; i < 2; i++)
        if (!constant_real(constants, expr->operands.at[i], "an end of `range`", &range[i]))
            return false;
    double least = sg_dtype_is_float(declaration->dtype) ? range[0] : ceil(range[0]);
    return (isfinite(range[1] - range[0]) && least < range[1]) ||
           fail(constants.diag, expr->source, TAG_SHAPE,
                "`range` must be finite and hold a value; its high end is left out");
}

static const Meaning *work_out(Constants constants, const Declaration *declaration) {
    Meaning *meaning = NEW(constants.job->arena, Meaning);
    meaning->shape =
        constant_shape(constants, declaration->shape, declaration->dtype, declaration->name->text);
    if (!meaning->shape ||
        (declaration->range && !eval_range(constants, declaration, meaning->range)))
        return NULL;
    if (declaration->layout) {
        if (!(meaning->layout = written_layout_read(constants, declaration->layout)))
            return NULL;
        meaning->layout->precedence = PRECEDENCE_DECLARATION;
    }
    return meaning;
}

Tensor *declaration_apply(Constants constants, const Declaration *declaration, Map *meanings,
                          Pins *pins) {
    Graph *graph = constants.job->graph;
    const void *key[] = {declaration, constants.env};
    const Meaning **known = (const Meaning **)map_slot(graph->arena, meanings, key, sizeof key);
    const Meaning *meaning = *known = *known ? *known : work_out(constants, declaration);
    if (!meaning)
        return NULL;
    Tensor *tensor = graph_add_tensor(graph, declaration->role, declaration->dtype, meaning->shape,
                                      declaration->name->source);
    tensor->frozen = declaration->frozen;
    tensor->has_range = declaration->range;
    memcpy(tensor->range, meaning->range, sizeof tensor->range);
    if (meaning->layout)
        pins_claim(pins, tensor, meaning->layout);
    return tensor;
}
