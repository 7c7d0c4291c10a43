// What is claimed of random layouts, against the indices that each rank holds at every run-time
// size.
#include "layout/held.h"
#include "layout/overlap.h"
#include "support/layouts.h"

#include <criterion/criterion.h>

static bool holds_within(const Layout *inner, const Layout *outer, int64_t size) {
    for (int rank = 0; rank < sg_mesh_size(inner->mesh); rank++)
        if (held_indices(inner, rank, 0, size) & ~held_indices(outer, rank, 0, size))
            return false;
    return true;
}

Test(overlap, a_layout_within_another_is_so_at_every_size) {
    Random random = {1};
    int claims = 0;
    for (int trial = 0; trial < 20000; trial++) {
        Arena *arena = arena_new();
        Job *job = job_new(arena);
        random_mesh(&random, &job->target->mesh);
        int64_t step = random_between(&random, 1, 8);
        RunSize size = {"B", step * random_between(&random, 1, 8), step, .min = step};
        Shape wanted = {
            1, {size.max}, {trial % 2 ? run_size_add(&job->graph->run_sizes, size).varies : NULL}};
        const Shape *shape = shape_intern(arena, &job->graph->shapes, &wanted);
        const Layout *inner = random_layout(&random, job, shape, SG_COMPLETE);
        const Layout *outer = random_layout(&random, job, shape, SG_COMPLETE);
        bool claimed = outer->split && inner != outer && layout_within(inner, outer);
        claims += claimed;
        for (int64_t bound = size.max; claimed && bound > 0; bound -= trial % 2 ? step : size.max)
            cr_assert(holds_within(inner, outer, bound), "%s in %s at %d",
                      layout_text(arena, inner), layout_text(arena, outer), (int)bound);
        arena_free(arena);
    }
    cr_assert_gt(claims, 200);
}
