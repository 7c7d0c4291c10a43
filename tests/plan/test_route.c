// Routes between random layouts, checked against the element sets that each rank holds.
#include "base/numbers.h"
#include "layout/overlap.h"
#include "shard/route.h"
#include "support/layouts.h"
#include "support/load.h"

#include <criterion/criterion.h>

enum { MOST_ELEMENTS = 1400, MOST_RANKS = 24 };

typedef struct Holdings {
    bool has[MOST_RANKS][MOST_ELEMENTS];
    int ranks;
    int64_t elements;
} Holdings;

static const Holdings *holdings_of(Arena *arena, const Layout *layout) {
    Holdings *holdings = NEW(arena, Holdings);
    const Shape *shape = layout->shape;
    holdings->ranks = sg_mesh_size(layout->mesh);
    holdings->elements = shape_numel(shape);
    for (int rank = 0; rank < holdings->ranks; rank++) {
        int coords[SG_MAX_AXES];
        sg_mesh_coords(layout->mesh, rank, coords);
        bool *has = holdings->has[rank];
        memset(has, true, (size_t)holdings->elements);
        for (int64_t d = shape->dim_count - 1, stride = 1; d >= 0; stride *= shape->dims[d--]) {
            sg_indices held;
            sg_indices_init(&held, layout->mesh, layout->at, coords, (int)d, shape->dims[d]);
            bool along[64] = {0};
            for (int64_t local = 0; local < held.count; local++)
                along[sg_indices_global(&held, local)] = true;
            for (int64_t e = 0; e < holdings->elements; e++)
                has[e] &= along[e / stride % shape->dims[d]];
        }
    }
    return holdings;
}

static int64_t most_lacking(const Holdings *from, const Holdings *to) {
    int64_t most = 0;
    for (int rank = 0; rank < from->ranks; rank++) {
        int64_t lacking = 0;
        for (int64_t e = 0; e < from->elements; e++)
            lacking += to->has[rank][e] && !from->has[rank][e];
        most = max_of(most, lacking);
    }
    return most;
}

static bool in_one_group(const sg_mesh *mesh, const sg_group *group, int a, int b) {
    int mine[SG_MAX_AXES], theirs[SG_MAX_AXES];
    sg_mesh_coords(mesh, a, mine);
    sg_mesh_coords(mesh, b, theirs);
    for (int axis = 0; axis < mesh->axis_count; axis++) {
        int ways = group->ways[axis] ? group->ways[axis] : 1;
        int stride = group->ways[axis] ? group->stride[axis] : 1;
        if (mine[axis] % stride != theirs[axis] % stride ||
            mine[axis] / stride / ways != theirs[axis] / stride / ways)
            return false;
    }
    return true;
}

// How many ranks of one group hold an element, before the move and after.
static bool group_keeps_contract(const Move *move, int before, int after) {
    int size = sg_group_size(&move->group);
    switch (move->kind) {
    case SG_ALL_GATHER:
        return before <= 1 && after == before * size;
    case SG_REDUCE_SCATTER:
        return move->to->placed & move->axes ? before == (after ? size : 0)
                                             : after <= 1 && before == after * size;
    case SG_ALL_REDUCE:
        return before == after && before % size == 0;
    case SG_ALL_TO_ALL:
        return before == after && before <= 1;
    case SG_FILL:
        return true;
    default:
        return before || !after;
    }
}

static bool keeps_contract(const Move *move, const Holdings *from, const Holdings *to) {
    for (int rank = 0; rank < from->ranks; rank++) {
        int members[MOST_RANKS], count = 0;
        for (int peer = 0; peer < from->ranks; peer++)
            if (in_one_group(move->from->mesh, &move->group, rank, peer))
                members[count++] = peer;
        for (int64_t e = 0; rank == members[0] && e < from->elements; e++) {
            int before = 0, after = 0;
            for (int i = 0; i < count; i++) {
                before += from->has[members[i]][e];
                after += to->has[members[i]][e];
            }
            if (!group_keeps_contract(move, before, after))
                return false;
        }
    }
    return true;
}

static void check_move(Arena *arena, const Move *move) {
    const Holdings *from = holdings_of(arena, move->from), *to = holdings_of(arena, move->to);
    const Layout *layout = move->from;
    int64_t lacking = move->kind == SG_FILL ? 0 : most_lacking(from, to);
    bool moves_shards = move->kind == SG_EXCHANGE || move->kind == SG_ALL_TO_ALL;
    AxisSet inexact = (layout->split & ~layout->exact) | (move->to->split & ~move->to->exact);
    // An `On` may send more than any one rank receives.
    bool is_tight =
        !moves_shards || inexact || layout_sent_axes(layout, move->to) || move->bytes == lacking;
    if (!keeps_contract(move, from, to) || move->bytes < lacking || !is_tight)
        cr_assert_fail("%s of %s from %s to %s on %d x %d x %d: %ld bytes, %ld lacking",
                       sg_move_kind_name(move->kind), shape_text(arena, layout->shape),
                       layout_text(arena, layout), layout_text(arena, move->to),
                       layout->mesh->sizes[0], layout->mesh->sizes[1], layout->mesh->sizes[2],
                       (long)move->bytes, (long)lacking);
}

Test(route, every_move_keeps_its_contract_and_claims_what_is_lacking) {
    Random random = {1};
    unsigned kinds_seen = 0;
    for (int trial = 0; trial < 4500; trial++) {
        Arena *arena = arena_new();
        Job *job = job_new(arena);
        random_mesh(&random, &job->target->mesh);
        job->target->hardware.links[1].bandwidth *= trial % 4 == 1 ? 9 : 1;
        job->target->hardware.links[0].latency = job->target->hardware.links[1].latency = 0;
        const Shape *shape = random_shape(&random, job);
        const Layout *from = random_layout(&random, job, shape, trial % 3 ? SG_SUM : SG_COMPLETE);
        const Layout *to =
            random_layout(&random, job, shape, (sg_reduction)random_between(&random, 0, 3));
        from = trial < 2500 ? from : random_placed(&random, job, from);
        to = trial < 2500 ? to : random_placed(&random, job, to);
        Route route;
        route_find(&job->target->layouts, trial % 2 ? &job->target->hardware : NULL, SG_U8, from,
                   to, &route);
        EACH (move, route) {
            cr_assert_eq(move->from, from);
            check_move(arena, move);
            kinds_seen |= 1U << move->kind;
            from = move->to;
        }
        cr_assert_eq(from, to);
        arena_free(arena);
    }
    cr_assert_eq(kinds_seen, (2U << SG_EXCHANGE) - 1);
}

Test(route, fills_straight_from_the_shards_that_a_reduction_leaves) {
    Arena *arena = arena_new();
    Job *job = job_new(arena);
    job->target->mesh = (sg_mesh){.axis_count = 1, .sizes = {4}};
    const Shape *shape = shape_intern(arena, &job->graph->shapes, &(Shape){1, .dims = {64}});
    const Layout *sums =
        layout_of(&job->target->layouts, shape, &(sg_placement){.reduction = SG_SUM}, NULL);
    const Layout *maxima =
        layout_of(&job->target->layouts, shape, &(sg_placement){.reduction = SG_MAX}, NULL);
    Route route;
    route_find(&job->target->layouts, NULL, SG_U8, sums, maxima, &route);
    cr_assert_eq(route.count, 2);
    cr_assert_eq(route.at[0].kind, SG_REDUCE_SCATTER);
    cr_assert_eq(route.bytes, 48);
    arena_free(arena);
}

Test(route, reaches_and_leaves_some_ranks_at_the_least_bytes) {
    static const char *const cases[][3] = {
        {"[On(0), S(1)]", "[On(1), S(1)]", "exchange 32; "},
        {"[On(0), S(1)]", "[On(1), S(0)]", "exchange 32; "},
        {"[On(0), S(1)]", "[On(1), R]", "exchange 64; "},
        {"[On(0), S(1)]", "[On(0), R]", "all_gather 32; "},
        {"[R, R]", "[On(2), S(0)]", "slice 0; "},
        {"[On(0,3), R]", "[On(3), R]", "slice 0; "},
        {"[On(0,2), R]", "[On(0,1,3), R]", "exchange 64; "},
        {"[On(0), R]", "[On(1,2), R]", "exchange 128; "},
        {"[On(0), R]", "[S(0), R]", "exchange 48; "},
        {"[S(0), R]", "[On(0), R]", "exchange 48; "},
        {"[On(0), R]", "[R, R]", "exchange 48; all_gather 48; "},
        {"[R, On(1)]", "[R, R]", "exchange 64; "},
        {"[On(0), On(1)]", "[On(0), P(sum)]", "fill 0; "},
        {"[On(0), P(sum)]", "[On(0), On(1)]", "reduce_scatter 64; "},
        {"[P(sum), On(1)]", "[On(0), On(1)]", "all_reduce 96; slice 0; "},
    };
    Arena *arena = arena_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Job *job =
            load_plan(arena, arena_format(arena,
                                          "mesh: {a: 4, b: 2}\nparams: {v: [8, 8], w: [8, 8]}\n"
                                          "outputs: [v, w]\nlayouts: {v: '%s', w: '%s'}\n",
                                          cases[i][0], cases[i][1]));
        Layouts *layouts = &job->target->layouts;
        const Tensor *v = tensor_named(job, "v"), *w = tensor_named(job, "w");
        Route route;
        route_find(layouts, NULL, SG_U8, layout_of(layouts, v->shape, v->pin->at, NULL),
                   layout_of(layouts, w->shape, w->pin->at, NULL), &route);
        Text moves = {.arena = arena};
        EACH (move, route)
            text_format(&moves, "%s %d; ", sg_move_kind_name(move->kind), (int)move->bytes);
        cr_expect_str_eq(text_string(&moves), cases[i][2], "%s to %s: %s", cases[i][0], cases[i][1],
                         text_string(&moves));
    }
    arena_free(arena);
}
