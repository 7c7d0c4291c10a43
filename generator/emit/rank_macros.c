// Along an axis, a cut gives shards of only a few lengths, each to a run of coordinates. Within a
// run the offset is linear, so a formula is a short choice among runs, however many ranks there
// are. Its numbers come from the runtime's own geometry. For 10 indices over 4 ranks:
//
//     size      COORD(rank) < 3 ? 3 : 1
//     offset    COORD(rank) < 3 ? COORD(rank) * 3 : 9
//
// A later cut of the same dimension is a choice within each run. Where the members of a family
// differ, in their formulas or in the ranks that `On` gives them to, their indices choose first.
#include "emit/rank_macros.h"

#include "core/placement.h"
#include "emit/index_macro.h"
#include "layout/extent.h"

#include <inttypes.h>

enum { LONGEST_INLINE = 100 };

void coords_write(Text *out, const Symbols *symbols) {
    const sg_plan *plan = &symbols->tables->plan;
    const char *position = "(int)(rank)";
    if (plan->mesh.ranks)
        position = arena_format(out->arena, "sg_mesh_find(&%s_plan.mesh, (int)(rank))", plan->name);
    for (int axis = 0, stride = sg_mesh_size(&plan->mesh); axis < plan->mesh.axis_count; axis++) {
        stride /= plan->mesh.sizes[axis];
        text_format(out, "#define %s(rank) (%s", symbols->coords[axis], position);
        if (stride > 1)
            text_format(out, " / %d", stride);
        text_format(out, " %% %d)\n", plan->mesh.sizes[axis]);
    }
}

// One dimension of a layout, on the first rank of the runs chosen so far.
typedef struct DimWalk {
    Arena *arena;
    const Symbols *symbols;
    const Layout *layout;
    int dim, coords[SG_MAX_AXES];
    int ends[SG_MAX_AXES]; // of those runs
} DimWalk;

static sg_indices held_at(const DimWalk *walk, const int *coords) {
    const Layout *layout = walk->layout;
    sg_indices held;
    sg_indices_init(&held, layout->mesh, layout->at, coords, walk->dim,
                    layout->shape->dims[walk->dim]);
    return held;
}

static const char *offset_in_runs(const DimWalk *walk, const sg_indices *held) {
    int64_t whole = walk->layout->shape->dims[walk->dim];
    int64_t first = held->count ? sg_indices_global(held, 0) : whole, constant = first;
    Text text = {.arena = walk->arena};
    for (int i = 0; held->count && i < held->cut_count; i++) {
        const sg_placement *cut = held->cuts[i].placement;
        int axis = (int)(cut - walk->layout->at), next[SG_MAX_AXES];
        memcpy(next, walk->coords, sizeof next);
        if ((next[axis] += (int)cut->copies) >= walk->ends[axis])
            continue;
        sg_indices neighbour = held_at(walk, next);
        int64_t step = sg_indices_global(&neighbour, 0) - first;
        constant -= walk->coords[axis] / cut->copies * step;
        text_format(&text, "%s%s(rank)", text.count ? " + " : "", walk->symbols->coords[axis]);
        if (cut->copies > 1)
            text_format(&text, " / %d", (int)cut->copies);
        text_format(&text, " * %" PRId64 "%s", step, whole > INT32_MAX ? "LL" : "");
    }
    if (constant || !text.count)
        text_format(&text, "%s%" PRId64,
                    !text.count    ? ""
                    : constant < 0 ? " - "
                                   : " + ",
                    constant < 0 ? -constant : constant);
    return text.at;
}

// The end of the run of shards of one length that the cut's coordinate starts.
static int run_end(struct sg_cut cut) {
    const sg_placement *placement = cut.placement;
    int end = sg_next_size_class(&cut);
    while (placement->ends && end < cut.axis_size && placement->ends[end] <= cut.size &&
           cut_size_at(placement, end) == cut_size_at(placement, cut.coord))
        end++;
    return end;
}

static const char *formula_from(DimWalk *walk, int level, bool of_offset) {
    sg_indices held = held_at(walk, walk->coords);
    if (level == held.cut_count)
        return of_offset ? offset_in_runs(walk, &held)
                         : arena_format(walk->arena, "%" PRId64, held.count);
    struct sg_cut cut = held.cuts[level];
    int axis = (int)(cut.placement - walk->layout->at);
    Text text = {.arena = walk->arena};
    const char *last = NULL;
    for (cut.coord = 0; cut.coord < cut.axis_size; cut.coord = walk->ends[axis]) {
        walk->coords[axis] = cut.coord;
        walk->ends[axis] = run_end(cut);
        const char *formula = formula_from(walk, level + 1, of_offset);
        if (last && strcmp(last, formula) != 0)
            text_format(&text,
                        strchr(last, '?') ? "%s(rank) < %d ? (%s) : " : "%s(rank) < %d ? %s : ",
                        walk->symbols->coords[axis], cut.coord, last);
        last = formula;
    }
    text_add(&text, last);
    return text.at;
}

// Whether each shard is one range: no cut is strided, or all are even and the first shard is one.
static bool has_offsets(const DimWalk *walk) {
    const sg_indices held = held_at(walk, (int[SG_MAX_AXES]){0});
    bool plain = true, even = !(walk->layout->axes_on[walk->dim] & ~walk->layout->exact);
    for (int i = 0; i < held.cut_count; i++) {
        const sg_placement *cut = held.cuts[i].placement;
        if (cut->parts || cut->zigzag)
            return false;
        plain &= cut->pieces == 1;
        even &= !cut->ends;
    }
    return plain ||
           (even && held.count && sg_indices_global(&held, held.count - 1) == held.count - 1);
}

// "" if the dimension has no offsets. A member that lacks the dimension has one index in it.
static const char *formula_of(RankMacros *macros, const Layout *layout, int dim, bool of_offset) {
    if (dim >= layout->shape->dim_count)
        return of_offset ? "0" : "1";
    DimWalk walk = {macros->helpers.arena, macros->symbols, layout->unplaced, .dim = dim};
    uintptr_t key[] = {(uintptr_t)walk.layout, (uintptr_t)dim, of_offset};
    const char **known = (const char **)map_slot(walk.arena, &macros->formulas, key, sizeof key);
    if (!*known)
        *known = of_offset && !has_offsets(&walk) ? "" : formula_from(&walk, 0, of_offset);
    return *known;
}

static const char *holder_test(Arena *arena, const Symbols *symbols, const Layout *layout) {
    Text text = {.arena = arena};
    for (int axis = 0; axis < layout->mesh->axis_count; axis++) {
        const int *holders = layout->at[axis].holders;
        for (const int *at = holders; at && *at >= 0; at++)
            text_format(&text, "%s%s(rank) == %d%s",
                        at > holders ? " || "
                        : text.count ? " && ("
                                     : "(",
                        symbols->coords[axis], *at, at[1] < 0 ? ")" : "");
    }
    return text.count ? text.at : "1";
}

// The members of a family that have one layout.
typedef struct AlikeMembers {
    const Layout *layout;
    Members members;
    const char *formula; // the one in hand
} AlikeMembers;

typedef VEC(AlikeMembers) MemberGroups;

static MemberGroups group_members(Arena *arena, const Symbols *symbols, const Family *family) {
    MemberGroups groups = {0};
    Map positions = {0};
    size_t at = 0;
    EACH (member, family->members) {
        const Layout *layout = symbols->plan->homes[member_target(*member)->item]->layout;
        if (!groups.count || groups.at[at].layout != layout) {
            size_t **known = (size_t **)map_slot(arena, &positions, &layout, sizeof layout);
            if (!*known) {
                *known = arena_copy(arena, &groups.count, sizeof groups.count);
                PUSH(arena, groups, (AlikeMembers){.layout = layout});
            }
            at = **known;
        }
        PUSH(arena, groups.at[at].members, *member);
    }
    return groups;
}

// A long expression is written once, under a name that follows from its text.
static const char *shortened(RankMacros *macros, const char *body, const char *parameters) {
    if (strlen(body) <= LONGEST_INLINE)
        return body;
    Arena *arena = macros->helpers.arena;
    const char *rest = arena_format(arena, "(%s) (%s)", parameters, body);
    const char **call = (const char **)map_name_slot(arena, &macros->helpers_by_body, rest);
    if (!*call) {
        const char *name = arena_format(arena, "%s_by_rank_%012" PRIx64, macros->symbols->prefix,
                                        hash_bytes(rest, strlen(rest)) >> 16);
        text_format(&macros->helpers, "#define %s%s\n", name, rest);
        *call = arena_format(arena, "%s(%s)", name, parameters);
    }
    return *call;
}

// Each group's formula for its members. The last group's serves for all that have the same.
static const char *choice_among(RankMacros *macros, MemberGroups groups, const char *parameters) {
    const char *last = groups.at[groups.count - 1].formula;
    Text text = {.arena = macros->helpers.arena};
    EACH (group, groups) {
        if (strcmp(group->formula, last) == 0)
            continue;
        index_test_write(&text, group->members);
        text_format(&text, strchr(group->formula, '?') ? " ? (%s) : " : " ? %s : ", group->formula);
    }
    if (!text.count)
        return shortened(macros, last, "rank");
    text_add(&text, last);
    return shortened(macros, text.at, parameters);
}

void rank_macros_write(Text *out, RankMacros *macros, const Family *family) {
    Arena *arena = out->arena;
    MemberGroups groups = group_members(arena, macros->symbols, family);
    Text parameters = {.arena = arena};
    text_add(&parameters, family->index_count ? "rank, " : "rank");
    index_parameters_write(&parameters, family);
    int dim_count = 0;
    EACH (group, groups) {
        group->formula = holder_test(arena, macros->symbols, group->layout);
        if (group->layout->shape->dim_count > dim_count)
            dim_count = group->layout->shape->dim_count;
    }
    const char *holds = dim_count ? choice_among(macros, groups, parameters.at) : "1";
    for (int row = 0; row < 2 * dim_count; row++) {
        bool of_offset = row >= dim_count, exists = true;
        EACH (group, groups) {
            group->formula = formula_of(macros, group->layout, row % dim_count, of_offset);
            exists &= *group->formula != '\0';
        }
        if (!exists)
            continue;
        const char *formula = choice_among(macros, groups, parameters.at);
        text_format(out, "#define %s_LOCAL_%s_%d(%s) ", family->identifier,
                    of_offset ? "OFFSET" : "SIZE", row % dim_count, parameters.at);
        if (!of_offset && strcmp(holds, "1") != 0)
            text_format(out, "(!(%s) ? 0 : %s)\n", holds, formula);
        else
            text_format(out, strpbrk(formula, " (") ? "(%s)\n" : "%s\n", formula);
    }
}
