// Whatever changes the generated code, `diff` says how. Each random plan takes a walk of random
// edits, so that later ones work on what earlier ones added. For a long run, set
// SHARDGEN_RANDOM_PLANS and SHARDGEN_RANDOM_SEED.
#include "diff/report.h"
#include "driver/plan.h"
#include "emit/generated.h"
#include "support/random_edit.h"
#include "support/random_plan.h"
#include "support/scratch.h"

#include "front/load.h"

#include <criterion/criterion.h>
#include <string.h>

typedef struct Version {
    const char *text;
    Plan *plan; // NULL if the text is refused
    Generated files;
} Version;

static Version version_of(Arena *arena, const char *text) {
    Diag diag = {.arena = arena};
    Job *job = job_load_text(arena, &diag, "net.yaml", text, strlen(text), &(LoadOptions){0});
    Version version = {text, .plan = job ? plan_job(job, &diag) : NULL};
    if (version.plan)
        version.files = generated_from(arena, version.plan);
    return version;
}

// All that the report says but for the totals, which nearly any edit changes.
static const char *report_of(Arena *arena, Generated old, Generated new, bool *interface) {
    old.lock->totals = new.lock->totals = (Totals){0};
    const Diff *diff = diff_locks(arena, old.lock, new.lock);
    *interface = diff_has(diff, CHANGE_INTERFACE);
    Text text = {.arena = arena};
    diff_describe(&(Page){.out = &text}, diff, true);
    if (diff_is_empty(diff))
        return "";
    const char *start = diff_has(diff, CHANGE_CHECKPOINT) ? text.at : strstr(text.at, "\n\n") + 2;
    const char *totals = strstr(start, "totals per device"), *rest = strstr(totals, "\n\n");
    cr_assert(rest || totals > start, "a change is found, but not told:\n%s", text.at);
    return arena_format(arena, "%.*s%s", (int)(totals - start), start, rest ? rest : "");
}

// Returns whether the code differs.
static bool check_report(Arena *arena, Generated old, Generated new, const char *context) {
    bool header_differs = strcmp(old.header, new.header) != 0;
    bool differs = header_differs || strcmp(old.source, new.source) != 0;
    for (int way = 0; way < 2; way++) {
        bool interface;
        const char *report = report_of(arena, way ? new : old, way ? old : new, &interface);
        cr_assert_eq(*report != '\0', differs, "the report is `%s` for %s", report, context);
        cr_assert(interface || !header_differs, "another header is no interface: %s", context);
    }
    return differs;
}

static void check_commands(const char *old, const char *new) {
    Scratch scratch = scratch_new();
    scratch_write(&scratch, "old/net.yaml", old);
    scratch_write(&scratch, "new/net.yaml", new);
    scratch_succeed(&scratch, "shardgen generate old/net.yaml -o old && "
                              "shardgen generate new/net.yaml -o new");
    Outcome plans = scratch_run(&scratch, "shardgen diff old/net.yaml new/net.yaml");
    Outcome locks = scratch_run(&scratch, "shardgen diff old/*.lock new/*.lock");
    cr_assert(plans.status == 1 && locks.status == 1, "%s\n%s", old, new);
    cr_assert_str_eq(plans.out, locks.out);
    scratch_free(&scratch);
}

// `counts` has, for each kind, how many edits have changed the code.
static void walk(long seed, int *counts) {
    Arena *arena = arena_new();
    Random random = {(uint64_t)seed};
    PlanRecipe recipe = {.most_ops = 7,
                         .most_axes = 1 + (seed % 4 == 3),
                         .scale = 1,
                         .backward = seed % 3 < 2,
                         .run_size = seed % 2,
                         .formulas = seed % 6 == 5,
                         .extras = seed % 5 < 3,
                         .whole_step = seed % 3 == 1 || seed % 6 == 0,
                         .pipeline = seed % 6 == 0 || seed % 12 == 2};
    Version old = version_of(arena, random_plan(arena, &random, recipe));
    for (int step = 0; old.plan && step < 2 * edit_kind_count; step++) {
        int kind = recipe.pipeline && step < 3 * TIMETABLE_EDITS
                       ? step % TIMETABLE_EDITS
                       : random_between(&random, 0, edit_kind_count - 1);
        for (int tries = 0; step % 4 == 3 && counts[kind] && tries < edit_kind_count; tries++)
            kind = (kind + 1) % edit_kind_count; // a kind that few plans admit gets more tries
        const char *text = random_edit(arena, &random, kind, old.text, old.plan->job);
        Version new = strcmp(text, old.text) != 0 ? version_of(arena, text) : (Version){0};
        if (!new.plan)
            continue;
        const char *context = arena_format(arena, "seed %ld, `%s`, from\n%s\nto\n%s", seed,
                                           edit_kind_name(kind), old.text, new.text);
        if (check_report(arena, old.files, new.files, context) && !counts[kind]++)
            check_commands(old.text, new.text);
        old = new;
    }
    arena_free(arena);
}

Test(edits, are_reported_exactly_when_the_generated_code_differs) {
    int counts[64] = {0};
    cr_assert_leq(edit_kind_count, (int)COUNT_OF(counts));
    Seeds seeds = random_seeds(40);
    for (long seed = seeds.first; seed < seeds.end; seed++)
        walk(seed, counts);
    for (int kind = 0; kind < edit_kind_count; kind++)
        cr_expect_gt(counts[kind], 0, "`%s` never changed the code", edit_kind_name(kind));
}

Test(edits, so_is_any_other_timetable) {
    int changes = 0;
    for (uint64_t seed = 0; seed < 4; seed++) {
        Arena *arena = arena_new();
        PlanRecipe recipe = {4, 1, 1, .backward = seed % 2, .whole_step = true, .pipeline = true};
        Version old = version_of(arena, random_plan(arena, &(Random){seed}, recipe));
        for (size_t i = 0; old.plan && i < 3 * old.plan->turns.count; i += 2, changes++) {
            sg_turn *row = &old.plan->turns.at[i / 3].row;
            int *field = (int *[]){&row->microbatch, &row->sent_by, &row->received_by}[i % 3];
            ++*field;
            cr_assert(check_report(arena, old.files, generated_from(arena, old.plan), old.text));
            --*field;
        }
        arena_free(arena);
    }
    cr_assert_gt(changes, 40);
}

// Another release, or other hardware, may order the same steps otherwise.
Test(edits, so_is_any_other_order_of_the_same_steps) {
    int swaps = 0;
    for (uint64_t seed = 0; seed < 12; seed++) {
        Arena *arena = arena_new();
        PlanRecipe recipe = {.most_ops = 5,
                             .most_axes = 2,
                             .scale = 1,
                             .backward = seed % 2,
                             .whole_step = seed % 4 == 3};
        Version old = version_of(arena, random_plan(arena, &(Random){seed}, recipe));
        for (size_t i = 1; old.plan && i < old.plan->steps.count; i++) {
            Step **steps = old.plan->steps.at, *first = steps[i - 1], *second = steps[i];
            (steps[i - 1] = second)->index--;
            (steps[i] = first)->index++;
            swaps += check_report(arena, old.files, generated_from(arena, old.plan),
                                  arena_format(arena, "`%s` early in\n%s", second->id, old.text));
            (steps[i - 1] = first)->index--;
            (steps[i] = second)->index++;
        }
        arena_free(arena);
    }
    cr_assert_gt(swaps, 100);
}
