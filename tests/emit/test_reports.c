#include "driver/plan.h"
#include "report/explain.h"
#include "report/plan_folds.h"
#include "report/plan_text.h"
#include "support/load.h"
#include "support/random_plan.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <math.h>

static void check_sums(Arena *arena, const Plan *plan) {
    int64_t by_axes[2] = {0}, by_name[2] = {0}; // bytes, then launches
    double seconds = 0;
    Launches launches = busiest_launches(arena, plan, NULL);
    Traffics traffics = traffic_by_axes(arena, launches);
    EACH (traffic, traffics) {
        by_axes[0] += traffic->bytes;
        by_axes[1] += traffic->count;
        seconds += traffic->seconds;
    }
    if (rank_kinds(arena, plan).count == 1)
        cr_assert_leq(plan->totals.time[TIME_TRAFFIC], seconds * (1 + 1e-9));
    Staging staging = plan_staging(arena, plan);
    Folds folds = fold_collectives(&staging, launches);
    EACH (fold, folds) {
        const Launch *launch = fold->item;
        by_name[0] += launch->bytes * launch->runs * fold->count;
        by_name[1] += launch->runs * fold->count;
        seconds -= fold->weight;
    }
    cr_assert_eq(by_axes[0], plan->totals.comm_bytes);
    cr_assert_arr_eq(by_axes, by_name, sizeof by_name);
    cr_assert_leq(fabs(seconds), plan->totals.seconds * 1e-9);
}

Test(reports, of_random_steps_add_up_and_explain_every_tensor) {
    Seeds seeds = random_seeds(15);
    for (long seed = seeds.first; seed < seeds.end; seed++) {
        Arena *arena = arena_new();
        PlanRecipe recipe = {.most_ops = 5,
                             .most_axes = 1 + (seed % 4 == 0),
                             .scale = 1,
                             .backward = seed % 6 > 0,
                             .extras = seed % 2,
                             .whole_step = true,
                             .places = seed % 5 == 1,
                             .pipeline = seed % 5 > 2};
        Diag diag = {.arena = arena};
        const Plan *plan = plan_job(
            load_plan(arena, random_plan(arena, &(Random){(uint64_t)seed}, recipe)), &diag);
        if (plan) {
            check_sums(arena, plan);
            Text text = {.arena = arena};
            plan_describe(&(Page){.out = &text}, plan);
            EACH (tensor, plan->tensors)
                tensor_explain(&(Page){.out = &text}, plan, *tensor);
            assert_lacks(text.at, "(null)");
        }
        arena_free(arena);
    }
}
