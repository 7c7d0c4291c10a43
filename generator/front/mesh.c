#include "front/mesh.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void drop_axes_of_size_one(Target *target) {
    sg_mesh kept = {0};
    for (int axis = 0; axis < target->mesh.axis_count; axis++) {
        if (target->mesh.sizes[axis] == 1)
            continue;
        target->axis_sources[kept.axis_count] = target->axis_sources[axis];
        kept.names[kept.axis_count] = target->mesh.names[axis];
        kept.sizes[kept.axis_count++] = target->mesh.sizes[axis];
    }
    target->mesh = kept;
}

bool mesh_add_axis(Job *job, Diag *diag, const Node *name, int64_t size) {
    Target *target = job->target;
    sg_mesh *mesh = &target->mesh;
    if (target->written_axes.count == MOST_WRITTEN_AXES)
        return fail(diag, name->source, TAG_LIMIT,
                    "the mesh is over the limit of %d axes, or %d with those of size 1",
                    SG_MAX_AXES, MOST_WRITTEN_AXES);
    PUSH(job->arena, target->written_axes, name->text);
    if (target->written_axes.count > SG_MAX_AXES) {
        drop_axes_of_size_one(target);
        if (size == 1)
            return true;
    }
    if (mesh->axis_count == SG_MAX_AXES)
        return fail(diag, name->source, TAG_LIMIT,
                    "the mesh is over the limit of %d axes of a size above 1", SG_MAX_AXES);
    if (size > MOST_RANKS / sg_mesh_size(mesh))
        return fail(diag, name->source, TAG_LIMIT,
                    "with `%s`, the mesh is over the limit of 2^20 (%d) ranks", name->text,
                    MOST_RANKS);
    target->axis_sources[mesh->axis_count] = name->source;
    mesh->names[mesh->axis_count] = name->text;
    mesh->sizes[mesh->axis_count++] = (int)size;
    return true;
}

typedef struct Ranks {
    Constants constants;
    Arena *scratch;
    VEC(int) list;
    Map seen;
} Ranks;

// A million plain numbers need no parser.
static bool read_rank(Ranks *ranks, const Node *node, int64_t *rank) {
    size_t digits = strspn(node->text, "0123456789");
    if (digits > 0 && digits < 10 && !node->text[digits] && *node->text != '0') {
        *rank = strtol(node->text, NULL, 10);
        return true;
    }
    const Expr *expr = parse_node(ranks->scratch, ranks->constants.diag, node);
    return constant_whole(ranks->constants, expr, "an item of `ranks`", 0, rank);
}

static bool add_rank(Ranks *ranks, const Node *node) {
    Diag *diag = ranks->constants.diag;
    int64_t rank;
    if (!read_rank(ranks, node, &rank))
        return false;
    if (rank >= INT_MAX)
        return fail(diag, node->source, TAG_LIMIT, "ranks must be below %d", INT_MAX);
    void **seen = map_slot(ranks->scratch, &ranks->seen, &rank, sizeof rank);
    if (*seen)
        return fail(diag, node->source, TAG_LAYOUT, "`ranks` lists %" PRId64 " twice", rank);
    *seen = ranks;
    PUSH(ranks->constants.job->arena, ranks->list, (int)rank);
    return true;
}

static bool add_ranks(Ranks *ranks, const Node *list) {
    EACH (item, *list)
        if (item->value->kind == NODE_LIST ? !add_ranks(ranks, item->value)
                                           : !add_rank(ranks, item->value))
            return false;
    return true;
}

size_t mesh_count_ranks(const Node *list) {
    size_t count = 0;
    EACH (item, *list)
        count += item->value->kind == NODE_LIST ? mesh_count_ranks(item->value) : 1;
    return count;
}

bool mesh_read_ranks(Constants constants, const Node *node) {
    if (!node)
        return true;
    if (!node_expect(constants.diag, node, NODE_LIST, "`ranks`"))
        return false;
    sg_mesh *mesh = &constants.job->target->mesh;
    size_t count = mesh_count_ranks(node);
    if (count != (size_t)sg_mesh_size(mesh))
        return fail(constants.diag, node->source, TAG_LAYOUT,
                    "`ranks` lists %zu ranks, but the mesh has %d", count, sg_mesh_size(mesh));
    Ranks ranks = {constants, .scratch = arena_scratch(constants.job->arena)};
    bool ok = add_ranks(&ranks, node);
    arena_free(ranks.scratch);
    mesh->ranks = ranks.list.at;
    return ok;
}

int mesh_axis(const sg_mesh *mesh, const char *name) {
    for (int axis = 0; axis < mesh->axis_count; axis++)
        if (strcmp(mesh->names[axis], name) == 0)
            return axis;
    return -1;
}

int mesh_written_axis(const Target *target, const char *name) {
    EACH (written, target->written_axes)
        if (strcmp(*written, name) == 0)
            return (int)(written - target->written_axes.at);
    return -1;
}

bool mesh_expect_axis(const Target *target, Diag *diag, const char *name, Source source,
                      int *axis) {
    *axis = mesh_axis(&target->mesh, name);
    if (mesh_written_axis(target, name) >= 0)
        return true;
    Nearest nearest = {.typed = name};
    Text names = {.arena = diag->arena};
    EACH (written, target->written_axes) {
        nearest_offer(&nearest, *written);
        text_format(&names, "%s%s", names.count ? ", " : "", *written);
    }
    fail(diag, source, TAG_NAME, "unknown mesh axis `%s`", name);
    diag_note(diag, "the mesh has %s", names.count ? text_string(&names) : "no axes");
    diag_help_colon(diag, name);
    return diag_suggest(diag, &nearest);
}

bool mesh_read_axes(const Target *target, Diag *diag, const Node *node, const char *what,
                    AxisSet *axes) {
    const Node *list = node_scalars(diag->arena, diag, node, what);
    for (size_t i = 0; list && i < list->count; i++) {
        const Node *name = list->at[i].value;
        int axis;
        if (!mesh_expect_axis(target, diag, name->text, name->source, &axis))
            return false;
        if (axis >= 0)
            *axes |= axis_bit(axis);
    }
    return list;
}
