// On the mesh {dp: 2, tp: 4}, these are one layout of a matrix:
//
//     {dp: S(0), tp: S(1)}    a mapping, by axis; it alone may leave axes out
//     [S(0), S(1)]            a list, with a placement for each axis
//     (dp, tp)                a tensor map, with the axes that split each dimension
//     P('dp', 'tp')           a PartitionSpec: a tensor map that may stop early
//
// A list and a tensor map parse to the same kind of expression, so `is_tensor_map` tells them by
// their items. A later axis may cut a dimension before an earlier one, as in `((tp, dp), None)` and
// PyTorch's `S(0)[1]S(0)[0]`. The earlier axis then becomes a strided shard.
#include "front/written_layout.h"

#include "base/numbers.h"
#include "front/mesh.h"
#include "front/printed_layout.h"
#include "layout/nest.h"

#include <string.h>

static void set_every_axis(const sg_mesh *mesh, WrittenLayout *layout, WrittenPlacement placement) {
    layout->axes = (AxisSet)((1 << mesh->axis_count) - 1);
    for (int axis = 0; axis < mesh->axis_count; axis++)
        layout->placements[axis] = placement;
}

// That of an axis which the mesh goes without is only checked.
static bool read_axis(Constants constants, const Expr *expr, int axis, WrittenLayout *layout) {
    if (axis >= 0)
        layout->axes |= axis_bit(axis);
    return expr && placement_read(constants, expr,
                                  axis < 0 ? &(WrittenPlacement){0} : &layout->placements[axis]);
}

static bool read_mapping(Constants constants, const Node *node, WrittenLayout *layout) {
    EACH (entry, *node) {
        int axis;
        if (!mesh_expect_axis(constants.job->target, constants.diag, entry->key->text,
                              entry->key->source, &axis) ||
            !read_axis(constants, parse_node(constants.job->arena, constants.diag, entry->value),
                       axis, layout))
            return false;
    }
    return true;
}

// Of the axes that split one dimension, those with the lower `turns` cut first.
static void cut_in_turn(const sg_mesh *mesh, const int turns[SG_MAX_AXES], WrittenLayout *layout) {
    sg_placement at[SG_MAX_AXES] = {0};
    for (int axis = mesh->axis_count - 1; axis >= 0; axis--) {
        AxisSet first = 0;
        at[axis] = layout->placements[axis].at;
        for (int later = axis + 1; later < mesh->axis_count; later++)
            if (at[later].pieces && at[later].dim == at[axis].dim && turns[later] < turns[axis])
                first |= axis_bit(later);
        if (first && at[axis].pieces == 1)
            placement_nest(mesh, at, axis, first);
        layout->placements[axis].at = at[axis];
    }
}

static bool means_none(const Expr *expr) {
    const char *word = expr_word(expr);
    if (word)
        return !strcmp(word, "None") || !strcmp(word, "none") || !strcmp(word, "null");
    return expr->kind == EXPR_LITERAL && expr->literal.kind == VALUE_NONE;
}

static bool is_unconstrained(const Expr *expr) {
    return expr->kind == EXPR_NAME && strcmp(unqualified(expr->name), "UNCONSTRAINED") == 0;
}

typedef struct TensorMap {
    Constants constants;
    WrittenLayout *layout;
    uint64_t named; // of the written axes
    int turns[SG_MAX_AXES];
} TensorMap;

// Gives the placement to the axis that `entry` names, or to each that it lists.
static bool map_entry(TensorMap *map, const Expr *entry, sg_placement at) {
    const Target *target = map->constants.job->target;
    Diag *diag = map->constants.diag;
    bool is_list = entry->kind == EXPR_LIST;
    for (size_t i = 0; i < (is_list ? entry->operands.count : 1); i++) {
        const Expr *expr = is_list ? entry->operands.at[i] : entry;
        const char *name = expr_word(expr);
        int axis;
        if (means_none(expr))
            continue;
        if (!name)
            return fail(diag, expr->source, TAG_LAYOUT,
                        "an entry of a tensor map is an axis, a tuple of axes, or None");
        if (!mesh_expect_axis(target, diag, name, expr->source, &axis))
            return false;
        uint64_t bit = UINT64_C(1) << mesh_written_axis(target, name);
        if (map->named & bit)
            return fail(diag, expr->source, TAG_LAYOUT, "this tensor map uses the axis `%s` twice",
                        name);
        map->named |= bit;
        if (axis >= 0) {
            map->layout->placements[axis] =
                (WrittenPlacement){at, .source = map->layout->placements[axis].source};
            map->turns[axis] = (int)i;
        }
    }
    return true;
}

// JAX's `unreduced` axes hold summands, and its `reduced` ones the same data.
static bool map_keyword(TensorMap *map, const Expr *entry) {
    bool is_partial = strcmp(entry->keyword, "unreduced") == 0;
    if (!is_partial && strcmp(entry->keyword, "reduced") != 0)
        return fail(map->constants.diag, entry->source, TAG_NAME,
                    "a PartitionSpec has no argument `%s`", entry->keyword);
    if (entry->kind == EXPR_CALL && entry->operands.count == 1) // a frozenset
        entry = entry->operands.at[0];
    return map_entry(map, entry, (sg_placement){.reduction = is_partial ? SG_SUM : SG_COMPLETE});
}

// `list` is a call for a PartitionSpec.
static bool read_tensor_map(Constants constants, const Expr *list, WrittenLayout *layout) {
    const sg_mesh *mesh = &constants.job->target->mesh;
    TensorMap map = {constants, .layout = layout};
    WrittenPlacement unnamed = {.source = list->source};
    layout->maps_every_dim = list->kind == EXPR_LIST;
    EACH (entry, list->operands)
        unnamed.automatic |= !layout->maps_every_dim && is_unconstrained(*entry);
    set_every_axis(mesh, layout, unnamed);
    EACH (entry, list->operands) {
        sg_placement cut = {.pieces = 1, .block = 1, .copies = 1, .dim = (int)layout->map_dims};
        layout->map_dims += !(*entry)->keyword;
        if (unnamed.automatic && is_unconstrained(*entry))
            continue;
        if ((*entry)->keyword ? !map_keyword(&map, *entry) : !map_entry(&map, *entry, cut))
            return false;
    }
    cut_in_turn(mesh, map.turns, layout);
    return true;
}

// JAX prints one as `P(...)`, which is partial only with a reduction, or what may be a mistyped
// one.
static bool is_partition_spec(const Job *job, const Expr *expr) {
    const char *name = expr->kind == EXPR_CALL ? unqualified(expr->name) : "";
    if (strcmp(name, "P") != 0)
        return !strcmp(name, "PartitionSpec") || !strcmp(name, "PS");
    const Expr *only = expr->operands.count == 1 ? expr->operands.at[0] : NULL;
    if (only && is_reduction(job->arena, only))
        return false;
    return !only || only->kind != EXPR_NAME || means_none(only) || is_unconstrained(only) ||
           mesh_written_axis(job->target, only->name) >= 0;
}

// Axes may be named R, S or P, so a name alone does not always tell. `in_parentheses` settles it.
static bool is_tensor_map(const Target *target, const Expr *list, bool in_parentheses) {
    size_t placements = 0, axes = 0, others = 0;
    uint64_t named = 0;
    EACH (entry, list->operands) {
        const char *word = expr_word(*entry);
        int axis = word ? mesh_written_axis(target, word) : -1;
        if ((*entry)->kind == EXPR_CALL)
            return false;
        placements += is_placement(*entry);
        others += (*entry)->kind == EXPR_LIST || means_none(*entry);
        axes += axis >= 0 && !(named >> axis & 1);
        named |= axis >= 0 ? UINT64_C(1) << axis : 0;
    }
    size_t count = list->operands.count;
    if (!count)
        return target->mesh.axis_count;
    if (placements == count)
        return in_parentheses && axes == count;
    return axes || others || (in_parentheses && !placements);
}

// It is for the axes as written or, as shardgen prints it, for those of the mesh.
static bool read_list(Constants constants, const Expr *list, const int *turns,
                      WrittenLayout *layout) {
    const sg_mesh *mesh = &constants.job->target->mesh;
    Strings written = constants.job->target->written_axes;
    size_t count = list->operands.count;
    if (count != written.count && count != (size_t)mesh->axis_count) {
        fail(constants.diag, list->source, TAG_LAYOUT,
             "this layout has %zu placement%s, but the mesh has %zu ax%s", count,
             count == 1 ? "" : "s", written.count, written.count == 1 ? "is" : "es");
        return mesh->axis_count &&
               diag_help(constants.diag, "to set only some axes, name them: {%s: S(0)}",
                         mesh->names[0]);
    }
    int turn_of_axis[SG_MAX_AXES] = {0};
    for (size_t i = 0; i < count; i++) {
        int axis = count == written.count ? mesh_axis(mesh, written.at[i]) : (int)i;
        if (!read_axis(constants, list->operands.at[i], axis, layout))
            return false;
        if (axis >= 0)
            turn_of_axis[axis] = turns[i];
    }
    cut_in_turn(mesh, turn_of_axis, layout);
    return true;
}

static bool read_expression(Constants constants, const Node *node, WrittenLayout *layout) {
    const Target *target = constants.job->target;
    int turns[MOST_WRITTEN_AXES] = {0};
    Expr *expr = parse_printed_layout(constants, node, turns);
    if (!expr)
        return false;
    if (is_partition_spec(constants.job, expr))
        return read_tensor_map(constants, expr, layout);
    Expr alone = {.kind = EXPR_LIST, .source = node->source, .operands = {&expr, 1, 1}};
    const Expr *list = expr->kind == EXPR_LIST ? expr : &alone;
    if (is_tensor_map(target, list, *node->text == '('))
        return read_tensor_map(constants, list, layout);
    if (list == &alone) {
        WrittenPlacement lone;
        if (!placement_read(constants, expr, &lone))
            return false;
        set_every_axis(&target->mesh, layout, lone);
        if (!lone.at.pieces && !lone.at.reduction && !lone.coords.count)
            return true;
    }
    return read_list(constants, list, turns, layout);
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
