// Every plan of a random graph, mesh and pins must verify, and its C must compile. For a long run,
// set SHARDGEN_RANDOM_PLANS to their number and SHARDGEN_RANDOM_SEED to the first seed.
#include "plan/planned.h"
#include "support/random_plan.h"
#include "support/scratch.h"
#include "verify/verify.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { BATCH = 40 };

static long setting(const char *name, long otherwise) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

static void check_plan(const Scratch *scratch, long seed) {
    PlanRecipe recipe = {.most_ops = 10, .most_axes = 3, .scale = 1, .backward = seed % 2};
    const char *text = random_plan(scratch->arena, &(Random){(uint64_t)seed}, recipe);
    Planned planned = try_planning("%s", text);
    Diag diag = {.arena = planned.arena};
    Text report = {.arena = planned.arena};
    bool holds = planned.plan &&
                 verify_plan(planned.plan, &(VerifyOptions){0}, &diag, &report) == VERIFY_AGREES;
    cr_expect(holds, "seed %ld:\n%s%s%s", seed, text, planned.plan ? "" : planned.said,
              text_string(&report));
    scratch_write(scratch, arena_format(scratch->arena, "plan%ld.yaml", seed), text);
    arena_free(planned.arena);
}

Test(random_plans, verify_and_compile) {
    long seed = setting("SHARDGEN_RANDOM_SEED", 0),
         end = seed + setting("SHARDGEN_RANDOM_PLANS", 120);
    while (seed < end) {
        Scratch scratch = scratch_new();
        for (int i = 0; i < BATCH && seed < end; i++)
            check_plan(&scratch, seed++);
        scratch_succeed(
            &scratch,
            "for plan in *.yaml; do shardgen generate $plan -o . || exit; done && "
            "cc -std=c11 -Wall -Wextra -Werror -I'%s/runtime/include' -fsyntax-only *.c",
            SOURCE_DIR);
        scratch_free(&scratch);
    }
}
