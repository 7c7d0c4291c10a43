#include "lower/lower.h"
#include "shardgen/planner.h"
#include "shardgen/query.h"
#include "support/fixture.h"
#include "support/load.h"
#include "support/random_plan.h"
#include "tables/dump.h"
#include "tables/fixture.h"

#include <fenv.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>

ARENA_SUITE(planner);

static const sg_plan *make(const char *text, sg_error *error) {
    return sg_plan_make_text("plan.yaml", text, strlen(text), NULL, 0, error);
}

static const char *dump_and_free(const sg_plan *plan) {
    const char *dump = plan ? plan_dump(arena, plan) : "refused";
    sg_plan_free(plan);
    return dump;
}

static const char *dump_of_program(const char *text) {
    const Plan *plan = plan_job(load_plan(arena, text), &(Diag){.arena = arena});
    return plan ? plan_dump(arena, &lower_plan(arena, plan)->plan) : "refused";
}

Test(planner, gives_the_tables_that_the_program_writes) {
    Seeds seeds = random_seeds(60);
    for (long seed = seeds.first; seed < seeds.end; seed++) {
        PlanRecipe recipe = {8,
                             3,
                             1,
                             .backward = seed % 2,
                             .run_size = seed % 3,
                             .formulas = seed % 3 == 2,
                             .extras = true,
                             .whole_step = seed % 4 < 2,
                             .pipeline = seed % 5 == 4};
        const char *text = seed == seeds.first
                               ? varied_plan
                               : random_plan(arena, &(Random){(uint64_t)seed}, recipe);
        cr_assert(!strcmp(dump_and_free(make(text, NULL)), dump_of_program(text)), "%s", text);
    }
}

Test(planner, text_takes_defines_and_includes_files_beside_its_path) {
    const char text[] = "include: model.yaml\nmesh: {tp: 2}\noutputs: [layers]\n"
                        "layouts: {x: [S(1)]}\nnot read";
    sg_error error;
    const sg_plan *plan =
        sg_plan_make_text(SOURCE_DIR "/tests/planner/plans/absent.yaml", text,
                          strlen(text) - strlen("not read"), (const char *[]){"tp=3"}, 1, &error);
    cr_assert(plan, "%s", error.message);
    cr_assert(sg_mesh_size(&plan->mesh) == 3 && !strcmp(plan->name, "absent"));
    cr_assert_str_empty(sg_plan_warnings(plan));
    sg_plan_free(plan);
}

Test(planner, keeps_nothing_of_its_arguments) {
    char path[] = "net", define[] = "L=3", *text = arena_format(arena, "%s", layered_plan);
    const sg_plan *plan =
        sg_plan_make_text(path, text, strlen(text), (const char *[]){define}, 1, NULL);
    const char *before = plan_dump(arena, plan);
    memset(text, '?', strlen(text));
    path[0] = define[0] = '?';
    cr_assert(sg_find_dim(plan, "L")->integer == 3 && !sg_find_dim(plan, "tp"));
    cr_assert_str_eq(dump_and_free(plan), before);
}

Test(planner, returns_each_kind_of_error) {
    sg_error error;
    cr_assert_null(make("inputs: {x: [4]}\nops: [y = rleu(x)]\noutputs: [y]", &error));
    cr_assert_eq(error.status, SG_ERROR_PLAN);
    cr_assert_str_eq(error.message,
                     "plan.yaml:2:11: unknown op `rleu` [name]\nhelp: did you mean `relu`?");
    cr_assert_null(sg_plan_make("absent.yaml", NULL, 0, &error));
    cr_assert_eq(error.status, SG_ERROR_FILE);
    cr_assert_null(sg_plan_make("absent.yaml", NULL, 0, NULL));
    cr_assert(!sg_plan_make(NULL, NULL, 0, &error) && error.status == SG_ERROR_USAGE);
    cr_assert(!sg_plan_make("a", NULL, 1, &error) && error.status == SG_ERROR_USAGE);
    cr_assert(!sg_plan_make("a", NULL, -1, &error) && error.status == SG_ERROR_USAGE);
    cr_assert(!sg_plan_make_text("a", NULL, 0, NULL, 0, &error) && error.status == SG_ERROR_USAGE);
    cr_assert(!sg_plan_make_text("a", "", SIZE_MAX, NULL, 0, &error));
    assert_contains(error.message, "[limit]");
}

Test(planner, a_long_error_keeps_its_cause_and_whole_characters) {
    sg_error error;
    for (size_t shift = 0; shift < 2; shift++) {
        const char *text = arena_format(arena, "\"\\e%s%s\": 1", repeated(arena, "x", shift),
                                        repeated(arena, "\u00e9", 400));
        cr_assert_null(sg_plan_make_text(repeated(arena, "folder/", 100), text, strlen(text), NULL,
                                         0, &error));
        assert_contains(error.message, "folder/:1:");
        assert_lacks(error.message, "\033");
        cr_assert_str_eq(error.message + strlen(error.message) - 2, "\u00e9");
    }
}

Test(planner, places_in_an_export_are_those_that_the_program_gives) {
    Scratch scratch = scratch_new();
    scratch_write(&scratch, "plan.yaml",
                  "include: " SOURCE_DIR "/tests/pt2/archives/stale-decomposed.pt2\n"
                  "inputs: {x: [3]}\n");
    const char *printed = scratch_run(&scratch, "shardgen plan plan.yaml").err;
    sg_error error;
    cr_assert_null(sg_plan_make(scratch_path(&scratch, "plan.yaml"), NULL, 0, &error));
    const char *place = strstr(error.message, ".pt2:");
    cr_assert(place, "%s", error.message);
    assert_contains(printed, arena_string(arena, place, strcspn(place, " ")));
    scratch_free(&scratch);
}

Test(planner, keeps_the_warnings) {
    const sg_plan *plan =
        make("mesh: {tp: 4}\ninputs: {x: [2]}\nops: [y = -x]\noutputs: [y]", NULL);
    assert_contains(sg_plan_warnings(plan), "plan.yaml:1:8: no pin uses the mesh axis tp");
    sg_plan_free(plan);
}

// Turkish has a decimal comma, and its capital of `i` is not `I`.
Test(planner, ignores_the_locale_and_the_rounding_mode) {
    const char *text = "mesh: {tp: 2}\ninputs: {x: {shape: [4], layout: [P(MIN)]}}\n"
                       "ops: [y = x * 0.3 * (1 / 3)]\noutputs: [y]";
    const char *usual = dump_of_program(text);
    Scratch scratch = scratch_new();
    scratch_succeed(&scratch, "localedef -i tr_TR -f ISO-8859-9 ./tr");
    setenv("LOCPATH", scratch.path, 1);
    cr_assert(setlocale(LC_ALL, "tr"));
    fesetround(FE_UPWARD);
    const sg_plan *plan = make(text, NULL);
    cr_assert(fegetround() == FE_UPWARD && *localeconv()->decimal_point == ',');
    fesetround(FE_TONEAREST);
    setlocale(LC_ALL, "C");
    cr_assert_str_eq(dump_and_free(plan), usual);
    scratch_free(&scratch);
}

static void *make_on_thread(void *text) {
    return (void *)make(text, NULL);
}

Test(planner, plans_on_many_threads_with_the_least_stack) {
    const char *deep = arena_format(arena, "inputs: {x: [4]}\nops: ['y = %sx%s']\noutputs: [y]",
                                    repeated(arena, "gelu(", 60), repeated(arena, ")", 60));
    const char *texts[] = {deep, varied_plan, layered_plan};
    pthread_t threads[12];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    cr_assert_eq(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], &attributes, make_on_thread, (void *)texts[i % 3]),
                     0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *plan;
        pthread_join(threads[i], &plan);
        cr_assert(plan);
        cr_assert_str_eq(dump_and_free(plan), dump_of_program(texts[i % 3]));
    }
    pthread_attr_destroy(&attributes);
}
