// What every plan of a random graph, mesh and pins must satisfy. For a long run, set
// SHARDGEN_RANDOM_PLANS to their number and SHARDGEN_RANDOM_SEED to the first seed.
#include "base/numbers.h"
#include "ir/check.h"
#include "layout/intermediate.h"
#include "lower/lower.h"
#include "plan/planned.h"
#include "schedule/check.h"
#include "shard/vertex.h"
#include "shardgen/context.h"
#include "support/random_plan.h"
#include "support/scratch.h"
#include "tune/bound.h"
#include "verify/verify.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { BATCH = 40, MOST_MENDS = 12 };

static long setting(const char *name, long otherwise) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

static long first_seed(void) {
    return setting("SHARDGEN_RANDOM_SEED", 0);
}

static long end_seed(void) {
    return first_seed() + setting("SHARDGEN_RANDOM_PLANS", 120);
}

static const char *plan_text(Arena *arena, long seed, int most_ops) {
    PlanRecipe recipe = {.most_ops = most_ops,
                         .most_axes = seed % 11 < 3 ? 2 : 3,
                         .pipeline = seed % 11 < 3,
                         .scale = 1,
                         .backward = seed % 2,
                         .run_size = seed % 3 == 0,
                         .formulas = seed % 3 == 0 && seed % 13 < 9,
                         .extras = seed % 5 < 3,
                         .whole_step = seed % 7 < 4,
                         .places = seed % 11 < 4};
    const char *text = random_plan(arena, &(Random){(uint64_t)seed}, recipe);
    return arena_format(arena, "# seed %ld\n%s", seed, text);
}

// Random pins may ask for these things, which cannot be had.
static bool is_rightly_refused(Planned planned) {
    return strstr(planned.said, "would have to move") || strstr(planned.said, "does not fit") ||
           strstr(planned.said, "more than one stage");
}

static void expect_pins_met(const Plan *plan, const char *text) {
    EACH (tensor, plan->graph->tensors) {
        const Layout *home = plan->homes[(*tensor)->index]->layout;
        if (plan->turns.count) // whose axis a pin leaves to the pipeline
            home = layout_borrowing(&plan->target->layouts, home,
                                    axis_bit(plan->job->constraints.pipeline.axis),
                                    layout_replicated(&plan->target->layouts, home->shape));
        cr_expect_eq(layout_pinned(&plan->target->layouts, (*tensor)->pin, home, NULL), home,
                     "%s is %s in\n%s", (*tensor)->name, layout_text(plan->graph->arena, home),
                     text);
    }
}

static const char *agree_alone(void *self, uint64_t *values) {
    return (void)self, (void)values, NULL;
}

static void expect_peak_holds(Planned planned, const char *text) {
    cr_expect_leq(least_stored_bytes(planned.plan->job), planned.plan->totals.peak_bytes, "%s",
                  text);
    const sg_plan *plan = &lower_plan(planned.arena, planned.plan)->plan;
    sg_transport transport = {.size = sg_mesh_size(&plan->mesh), .agree = agree_alone};
    for (; transport.rank < transport.size; transport.rank++) {
        sg_options options = {.transport = &transport, .no_handshake = true};
        sg_context *context = sg_create(plan, &options, NULL);
        size_t needed = sg_arena_bytes(context);
        for (int i = 0; i < plan->tensor_count; i++)
            if (plan->tensors[i].role != SG_COMPUTED)
                needed += sg_local_bytes(sg_view_of(context), i);
        for (int i = 0; i < plan->stacked_count; i++)
            if (plan->stacked[i] < plan->tensor_count &&
                plan->tensors[plan->stacked[i]].role == SG_INPUT)
                needed += sg_local_bytes(sg_view_of(context), plan->stacked[i]) *
                          (size_t)(plan->microbatches - 1);
        cr_expect_leq((int64_t)needed, planned.plan->totals.peak_bytes, "%s", text);
        sg_destroy(context);
    }
}

static void expect_right(Planned planned, const char *text) {
    Diag diag = {.arena = planned.arena};
    Text report = {.arena = planned.arena};
    Verdict verdict = verify_plan(planned.plan, &(VerifyOptions){0}, &diag, &report);
    cr_expect_eq(verdict, VERIFY_AGREES, "%s%s", text, text_string(&report));
    expect_pins_met(planned.plan, text);
    expect_peak_holds(planned, text);
    const char *fault = graph_check(planned.plan->graph);
    fault = fault ? fault : plan_check(planned.plan);
    cr_expect_null(fault, "%s in\n%s", fault, text);
}

static void check_plan(const Scratch *scratch, long seed) {
    const char *text = plan_text(scratch->arena, seed, 10);
    Planned planned = try_planning("%s", text);
    cr_expect(planned.plan || is_rightly_refused(planned), "%s%s", text, planned.said);
    if (planned.plan) {
        expect_right(planned, text);
        scratch_write(scratch, arena_format(scratch->arena, "plan%ld.yaml", seed), text);
    }
    arena_free(planned.arena);
}

Test(random_plans, meet_their_pins_verify_and_compile) {
    for (long seed = first_seed(); seed < end_seed();) {
        Scratch scratch = scratch_new();
        for (int i = 0; i < BATCH && seed < end_seed(); i++)
            check_plan(&scratch, seed++);
        scratch_succeed(
            &scratch,
            "for plan in *.yaml; do shardgen generate $plan -o . || exit; done && "
            "cc -std=c11 -Wall -Wextra -Werror -I'%s/runtime/include' -fsyntax-only *.c",
            SOURCE_DIR);
        scratch_free(&scratch);
    }
}

static void expect_moves_only_to_pins(const Plan *plan, const char *text) {
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        if (step->move && !move_is_local(step->move->kind) && step->phase == PHASE_FORWARD &&
            plan->programs.at[step->program].phase != SG_TRANSFER)
            cr_expect_str_eq(step->reason, "to meet its pin", "%s in\n%s", step->id, text);
    }
}

// The default must complete its outputs and keep parameters in place, whatever that costs.
static void expect_default_no_slower(Planned strict, const char *text) {
    bool comparable = !strstr(strict.said, "moves along") && !strict.plan->turns.count;
    EACH (output, strict.plan->graph->outputs)
        comparable &= !strict.plan->homes[output->tensor->index]->layout->partial;
    if (!comparable)
        return;
    Planned searched = try_planning("%s", text);
    cr_expect(searched.plan && searched.plan->totals.seconds <= strict.plan->totals.seconds * 1.001,
              "%s", text);
    arena_free(searched.arena);
}

// Pins what the errors advise, while that needs no new statement. `*text` gets the pins.
static Planned plan_strictly(Arena *arena, const char **text) {
    for (int mends = 0;; mends++) {
        Planned planned = try_planning("strict: true\n%s", *text);
        const char *advice = planned.plan ? NULL : strstr(planned.said, " it, pin `");
        if (!advice || mends == MOST_MENDS)
            return planned;
        advice = strchr(advice, '`') + 1;
        const char *name = arena_format(arena, "`%.*s`", (int)strcspn(advice, ":"), advice);
        const char *place =
            arena_format(arena, "%.*s", (int)strcspn(planned.said, " "), planned.said);
        *text = arena_format(arena, "%s  %.*s\n", *text, (int)strcspn(advice, "`"), advice);
        arena_free(planned.arena);

        Planned mended = try_planning("strict: true\n%s", *text);
        const char *error =
            arena_format(arena, "%.*s", (int)strcspn(mended.said, "\n"), mended.said);
        bool is_alone = !strstr(error, " and ");
        cr_expect_not(!mended.plan && is_alone && strstr(error, place) && strstr(error, name),
                      "%s%s", *text, mended.said);
        arena_free(mended.arena);
    }
}

Test(random_plans, in_strict_mode_move_only_to_pins_and_bound_the_default) {
    int planned_count = 0;
    for (long seed = first_seed(); seed < end_seed(); seed++) {
        Arena *arena = arena_new();
        const char *text = plan_text(arena, seed, 4);
        Planned planned = plan_strictly(arena, &text);
        if (planned.plan) {
            planned_count++;
            expect_right(planned, text);
            expect_moves_only_to_pins(planned.plan, text);
            expect_default_no_slower(planned, text);
        }
        arena_free(planned.arena);
        arena_free(arena);
    }
    cr_assert_gt(planned_count, 0);
}

static Planned plan_within(const char *text, int64_t memory) {
    const char *hardware = strstr(text, "hardware: {");
    if (!hardware)
        return try_planning("hardware: {memory: %ld}\n%s", (long)memory, text);
    int before = (int)(strchr(hardware, '{') + 1 - text);
    return try_planning("%.*smemory: %ld, %s", before, text, (long)memory, text + before);
}

Test(random_plans, fit_in_the_lowest_peak_that_an_error_gives) {
    static const char LOWEST[] = "the lowest peak reached is ";
    for (long seed = first_seed(); seed < end_seed(); seed += 4) {
        Arena *arena = arena_new();
        char *text = (char *)plan_text(arena, seed + seed / 4 % 2, 5);
        char *recompute = strstr(text, "recompute:");
        if (recompute)
            *recompute = '#'; // so that the planner chooses
        Planned refused = plan_within(text, 1);
        const char *lowest = strstr(refused.said, LOWEST);
        cr_expect(lowest || is_rightly_refused(refused), "%s%s", text, refused.said);
        if (lowest) {
            Planned fitted = plan_within(text, strtol(lowest + strlen(LOWEST), NULL, 10));
            cr_expect(fitted.plan, "%s%s", text, fitted.said);
            if (fitted.plan)
                expect_right(fitted, text);
            arena_free(fitted.arena);
        }
        arena_free(refused.arena);
        arena_free(arena);
    }
}
