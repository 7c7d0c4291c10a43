// On the mesh {dp: 2, tp: 4}, these are one layout of a matrix:
//
//     {dp: S(0), tp: S(1)}    a mapping, by axis; it alone may leave axes out
//     [S(0), S(1)]            a list, with a placement for each axis
//     (dp, tp)                a tensor map, with the axes that split each dimension
//
// The last two parse to the same kind of expression, so `is_tensor_map` tells them by their items.
// A tensor map may put a later axis before an earlier one, as `((tp, dp), None)` does. That is kept
// in `after`, and becomes a strided shard in claims.c.
#include "front/written_layout.h"

#include "base/numbers.h"
#include "front/mesh.h"

#include <string.h>

static void set_every_axis(const sg_mesh *mesh, WrittenLayout *layout, WrittenPlacement placement) {
    layout->axes = (AxisSet)((1 << mesh->axis_count) - 1);
    for (int axis = 0; axis < mesh->axis_count; axis++)
        layout->placements[axis] = placement;
}

static bool read_mapping(Constants constants, const Node *node, WrittenLayout *layout) {
    EACH (entry, *node) {
        int axis = mesh_expect_axis(&constants.job->target->mesh, constants.diag, entry->key->text,
                                    entry->key->source);
        const Expr *expr =
            axis < 0 ? NULL : parse_node(constants.job->arena, constants.diag, entry->value);
        if (!expr || !placement_read(constants, expr, &layout->placements[axis]))
            return false;
        layout->axes |= (AxisSet)(1 << axis);
    }
    return true;
}

static bool means_none(const Expr *expr) {
    const char *word = expr_word(expr);
    if (word)
        return !strcmp(word, "None") || !strcmp(word, "none") || !strcmp(word, "null");
    return expr->kind == EXPR_LITERAL && expr->literal.kind == VALUE_NONE;
}

// `major` gathers the axes that already split this dimension.
static bool map_axis(Constants constants, const Expr *expr, int dim, AxisSet *major,
                     WrittenLayout *layout) {
    const char *name = expr_word(expr);
    if (means_none(expr))
        return true;
    if (!name)
        return fail(constants.diag, expr->source, TAG_LAYOUT,
                    "an entry of a tensor map is an axis, a tuple of axes, or None");
    int axis = mesh_expect_axis(&constants.job->target->mesh, constants.diag, name, expr->source);
    if (axis < 0)
        return false;
    if (layout->placements[axis].at.pieces)
        return fail(constants.diag, expr->source, TAG_LAYOUT,
                    "this tensor map uses the axis `%s` twice", name);
    layout->placements[axis].at = (sg_placement){.pieces = 1, .block = 1, .copies = 1, .dim = dim};
    layout->after[axis] = (AxisSet)(*major >> axis << axis);
    *major |= (AxisSet)(1 << axis);
    return true;
}

static bool read_tensor_map(Constants constants, const Expr *list, WrittenLayout *layout) {
    set_every_axis(&constants.job->target->mesh, layout,
                   (WrittenPlacement){.source = list->source});
    layout->is_tensor_map = true;
    EACH (entry, list->operands) {
        int dim = (int)layout->map_dims++;
        AxisSet major = 0;
        if ((*entry)->kind != EXPR_LIST) {
            if (!map_axis(constants, *entry, dim, &major, layout))
                return false;
            continue;
        }
        EACH (axis, (*entry)->operands)
            if (!map_axis(constants, *axis, dim, &major, layout))
                return false;
    }
    return true;
}

// Axes may be named R, S or P, so a name alone does not always tell. `in_parentheses` settles it.
static bool is_tensor_map(const sg_mesh *mesh, const Expr *list, bool in_parentheses) {
    size_t placements = 0, axes = 0, others = 0;
    AxisSet named = 0;
    EACH (entry, list->operands) {
        const char *word = expr_word(*entry);
        int axis = word ? mesh_axis(mesh, word) : -1;
        if ((*entry)->kind == EXPR_CALL)
            return false;
        placements += is_placement(*entry);
        others += (*entry)->kind == EXPR_LIST || means_none(*entry);
        axes += axis >= 0 && !has_bit(named, axis);
        named |= (AxisSet)(axis >= 0 ? 1 << axis : 0);
    }
    size_t count = list->operands.count;
    if (!count)
        return mesh->axis_count;
    if (placements == count)
        return in_parentheses && axes == count;
    return axes || others || (in_parentheses && !placements);
}

static bool read_list(Constants constants, const Expr *list, WrittenLayout *layout) {
    const sg_mesh *mesh = &constants.job->target->mesh;
    if (list->operands.count != (size_t)mesh->axis_count) {
        fail(constants.diag, list->source, TAG_LAYOUT,
             "this layout has %zu placement%s, but the mesh has %d ax%s", list->operands.count,
             list->operands.count == 1 ? "" : "s", mesh->axis_count,
             mesh->axis_count == 1 ? "is" : "es");
        return mesh->axis_count &&
               diag_help(constants.diag, "to set only some axes, name them: {%s: S(0)}",
                         mesh->names[0]);
    }
    set_every_axis(mesh, layout, (WrittenPlacement){0});
    for (int axis = 0; axis < mesh->axis_count; axis++)
        if (!placement_read(constants, list->operands.at[axis], &layout->placements[axis]))
            return false;
    return true;
}

static bool read_expression(Constants constants, const Node *node, WrittenLayout *layout) {
    const sg_mesh *mesh = &constants.job->target->mesh;
    Expr *expr = parse_node(constants.job->arena, constants.diag, node);
    if (!expr)
        return false;
    Expr alone = {.kind = EXPR_LIST, .source = node->source, .operands = {&expr, 1, 1}};
    const Expr *list = expr->kind == EXPR_LIST ? expr : &alone;
    if (is_tensor_map(mesh, list, *node->text == '('))
        return read_tensor_map(constants, list, layout);
    if (list == &alone) {
        WrittenPlacement lone;
        if (!placement_read(constants, expr, &lone))
            return false;
        set_every_axis(mesh, layout, lone);
        if (!lone.at.pieces && !lone.at.reduction && !lone.coords.count)
            return true;
    }
    return read_list(constants, list, layout);
}

WrittenLayout *written_layout_read(Constants constants, const Node *node) {
    WrittenLayout *layout = NEW(constants.job->arena, WrittenLayout);
    if (node->kind == NODE_NULL) {
        fail(constants.diag, node->source, TAG_LAYOUT, "expected a layout, such as R or [S(0), R]");
        return NULL;
    }
    bool ok = node->kind == NODE_MAPPING ? read_mapping(constants, node, layout)
                                         : read_expression(constants, node, layout);
    return ok ? layout : NULL;
}
