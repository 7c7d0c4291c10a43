// Bands, balance and the comparison of holdings, against each rank's elements one by one.
#include "base/numbers.h"
#include "diff/holding.h"
#include "front/load.h"
#include "layout/shards.h"
#include "report/bands.h"
#include "support/layouts.h"

#include <criterion/criterion.h>

static Job *random_graph(Arena *arena, Random *random) {
    Job *job = job_new(arena);
    random_mesh(random, &job->target->mesh);
    return job;
}

static bool holds(const Layout *layout, int dim, int shard, int64_t index) {
    sg_indices held = shard_indices(layout, dim, shard);
    return sg_indices_local(&held, index) >= 0;
}

static void check_band(const Layout *layout, int dim, const Bands *bands, int band) {
    sg_range range = bands->at[band];
    cr_assert_eq(range.start, band ? bands->at[band - 1].end : 0);
    cr_assert_lt(range.start, range.end);
    bool changes = band == 0;
    for (int shard = 0; shard < shard_count(layout, dim); shard++) {
        int64_t count = 0;
        for (int64_t index = range.start; index < range.end; index++)
            count += holds(layout, dim, shard, index);
        int listed = 0;
        EACH (held, bands->held[shard])
            listed += *held == band;
        cr_assert_eq(listed, count > 0);
        cr_assert(band == bands->elided || count == 0 || count == range.end - range.start);
        changes = changes || holds(layout, dim, shard, range.start - 1) !=
                                 holds(layout, dim, shard, range.start);
    }
    cr_assert(changes, "a band starts where no holder changes");
}

static void check_smallest(const Layout *layout, int dim) {
    int64_t smallest = INT64_MAX;
    for (int shard = 0; shard < shard_count(layout, dim); shard++)
        smallest = min_of(smallest, shard_indices(layout, dim, shard).count);
    cr_assert_eq(smallest_count(layout, dim), smallest);
}

Test(geometry, bands_are_the_longest_stretches_with_the_same_holders) {
    Random random = {11};
    int elided = 0;
    for (int round = 0; round < 300; round++) {
        Arena *arena = arena_new();
        Job *job = random_graph(arena, &random);
        const Layout *layout = random_layout(&random, job, random_shape(&random, job), SG_COMPLETE);
        for (int dim = 0; dim < layout->shape->dim_count; dim++) {
            Bands bands = bands_of(arena, layout, dim, random_between(&random, 3, 8));
            for (int band = 0; band < bands.count; band++)
                check_band(layout, dim, &bands, band);
            cr_assert_eq(bands.count ? bands.at[bands.count - 1].end : 0, layout->shape->dims[dim]);
            elided += bands.elided >= 0;
            check_smallest(layout, dim);
        }
        arena_free(arena);
    }
    cr_assert_gt(elided, 10);
}

typedef struct Counts {
    int64_t had, wanted, both;
} Counts;

static int shard_of_rank(const Layout *layout, int dim, int rank) {
    int coords[SG_MAX_AXES];
    for (int position = 0; position < sg_mesh_size(layout->mesh); position++) {
        sg_mesh_coords(layout->mesh, position, coords);
        if (rank_at(layout->mesh, position) == rank && layout_is_held(layout, coords))
            return shard_at(layout, dim, coords);
    }
    return -1;
}

static Counts count_rank(const Layout *old, const Layout *new, int rank) {
    Counts all = {1, 1, 1};
    for (int dim = 0; dim < new->shape->dim_count; dim++) {
        int old_shard = shard_of_rank(old, dim, rank), new_shard = shard_of_rank(new, dim, rank);
        Counts along = {0};
        for (int64_t index = 0; index < new->shape->dims[dim]; index++) {
            bool had = old_shard >= 0 && holds(old, dim, old_shard, index);
            bool wanted = new_shard >= 0 && holds(new, dim, new_shard, index);
            along = (Counts){along.had + had, along.wanted + wanted, along.both + (had && wanted)};
        }
        all = (Counts){all.had * along.had, all.wanted * along.wanted, all.both * along.both};
    }
    return all;
}

static void reverse_ranks(Arena *arena, sg_mesh *mesh) {
    int size = sg_mesh_size(mesh), *ranks = NEW_ARRAY(arena, int, size);
    for (int position = 0; position < size; position++)
        ranks[position] = size - 1 - position;
    mesh->ranks = ranks;
}

Test(geometry, holdings_agree_with_counting_elements) {
    Random random = {5};
    int same_count = 0;
    for (int round = 0; round < 900; round++) {
        Arena *arena = arena_new();
        Job *before = random_graph(arena, &random), *after = random_graph(arena, &random);
        if (round % 2)
            after->target->mesh = before->target->mesh;
        if (round % 3 == 0)
            reverse_ranks(arena, round % 4 < 2 ? &before->target->mesh : &after->target->mesh);
        const Shape *shape = random_shape(&random, before);
        const Layout *old = random_layout(&random, before, shape, SG_COMPLETE);
        const Layout *new = random_layout(&random, after, shape, SG_COMPLETE);
        old = round < 600 ? old : random_placed(&random, before, old);
        new = round < 600 ? new : random_placed(&random, after, new);
        int size = sg_mesh_size(&after->target->mesh);
        bool same = size == sg_mesh_size(&before->target->mesh);
        int64_t lacking = 0;
        for (int rank = 0; shape->dim_count && rank < size; rank++) {
            Counts counts = count_rank(old, new, rank);
            same = same && counts.had == counts.both && counts.wanted == counts.both;
            lacking += counts.wanted - counts.both;
        }
        Holdings holdings = holdings_new(arena, &before->target->mesh, &after->target->mesh);
        cr_assert_eq(same_holding(&holdings, old, new), same, "round %d", round);
        cr_assert(!shape->dim_count || elements_lacking(&holdings, old, new) == lacking);
        same_count += same;
        arena_free(arena);
    }
    cr_assert_gt(same_count, 5);
}

static bool same_on(const char *old_mesh, const char *old, const char *new_mesh, const char *new) {
    Arena *arena = arena_new();
    Diag diag = {.arena = arena};
    Job *before = job_new(arena), *after = job_new(arena);
    cr_assert(load_mesh(before, &diag, old_mesh) && load_mesh(after, &diag, new_mesh));
    const Shape *shape = load_shape(before, &diag, "8,5");
    Holdings holdings = holdings_new(arena, &before->target->mesh, &after->target->mesh);
    bool same = same_holding(&holdings, load_layout(before, &diag, shape, old),
                             load_layout(after, &diag, shape, new));
    arena_free(arena);
    return same;
}

Test(geometry, spellings_do_not_decide) {
    cr_assert(same_on("a=4", "S(0)", "a=2,b=2", "S(0), S(0)"));
    cr_assert_not(same_on("a=4", "S(1)", "a=2,b=2", "S(1), S(1)")); // 2, 2, 1, 0 and 2, 1, 1, 1
    cr_assert_not(same_on("a=4", "S(0)", "a=8", "S(0)"));
    cr_assert(same_on("a=4", "S(0, copies=2)", "a=2,b=2", "S(0), R"));
    cr_assert(same_on("a=4", "On(2,3)", "a=2,b=2", "On(1), R"));
    cr_assert_not(same_on("a=4", "On(1)", "a=4", "On(2)"));
}

Test(geometry, partial_values_must_have_the_same_groups) {
    cr_assert(same_on("a=4", "P(sum)", "a=2,b=2", "P(sum), P(sum)"));
    cr_assert_not(same_on("a=4", "P(sum)", "a=2,b=2", "P(sum), P(avg)"));
    cr_assert_not(same_on("a=2,b=2", "P(sum), R", "a=2,b=2", "R, P(sum)"));
    cr_assert_not(same_on("a=2", "P(sum)", "a=2", "R"));
}
