// What sharding loses to the plan's own element types.
#include "support/load.h"
#include "support/random_plan.h"
#include "support/scratch.h"
#include "support/tensor_file.h"
#include "verify/verify.h"

#include <criterion/criterion.h>

static Scratch scratch;

static void set_up(void) {
    scratch = scratch_new();
}

static void tear_down(void) {
    scratch_free(&scratch);
}

TestSuite(precision, .init = set_up, .fini = tear_down);

static const char *expect(int status, const char *plan, const char *options) {
    scratch_write(&scratch, "plan.yaml", plan);
    Outcome outcome = scratch_run(&scratch, "shardgen verify plan.yaml %s", options);
    cr_assert_eq(outcome.status, status, "%s\n%s%s", plan, outcome.out, outcome.err);
    return outcome.out;
}

// Sums `a` and `b`, one on each rank, in `type`, casts that to f16, and reduces the one named.
static const char *sum_of_two(int status, const char *type, const char *reduced, float a, float b) {
    TensorFile file = tensor_file_new(scratch.arena);
    tensor_file_add(&file, "x", SG_F32, 2, (int64_t[]){2, 2}, (float[]){a, b, a, b});
    write_bytes(scratch_path(&scratch, "data"), tensor_file_bytes(&file));
    return expect(
        status,
        arena_format(
            scratch.arena,
            "mesh: {tp: 2}\ninputs: {x: {shape: [2, 2], layout: S(1)}}\n"
            "ops: ['early = sum(x, 1, dtype=\"%s\")', late = half(early), y = relu(late)]\n"
            "outputs: [y]\nlayouts: {early: P(sum), late: %s, y: R}\n",
            type, reduced),
        "--data data");
}

Test(precision, a_partial_sum_that_overflows_in_a_narrower_type) {
    const char *report = sum_of_two(1, "f32", "P(sum)", 70000, -69000);
    assert_contains(report, "`late` overflows as a partial value in f16");
    assert_contains(report, "nan, not 1000");
    assert_contains(report, "reduce it in f32");
    sum_of_two(0, "f32", "P(sum)", 700, 300);
}

Test(precision, a_partial_sum_that_cancels_in_a_narrower_type) {
    assert_contains(sum_of_two(1, "f32", "P(sum)", 10001, -10000), "`late` loses precision");
}

Test(precision, what_the_unsharded_run_loses_too_is_not_blamed_on_sharding) {
    sum_of_two(0, "f32", "P(sum)", 70000, 1000);
    // `x` itself keeps no more in f16.
    expect(0,
           "mesh: {tp: 2}\ninputs:\n  a: {shape: [64, 1], range: [1000, 1001], dtype: f16}\n"
           "  b: {shape: [64, 1], range: [-1001, -1000], dtype: f16}\n"
           "ops: ['x = cat([a, b], 1)', 's = sum(float(x), 1)', h = half(s), y = relu(h)]\n"
           "outputs: [y]\nlayouts: {x: S(1), s: P(sum), h: P(sum), y: R}\n",
           "");
}

Test(precision, a_sum_in_its_own_type_fails_only_when_it_is_ruined) {
    assert_contains(sum_of_two(1, "f16", "P(sum)", 70000, -69000), "`early` overflows");
    assert_contains(sum_of_two(1, "f16", "P(sum)", 10001, -10000), "`early` loses precision");
    sum_of_two(0, "f16", "P(sum)", 100.1F, -90);
}

// `narrow.grad` is a sum over the batch in bf16.
static const char *training(const char *parameter, const char *pins) {
    return arena_format(
        scratch.arena,
        "mesh: {dp: 64}\ninputs: {x: {shape: [2 * dp, 16], dtype: bf16, layout: S(0)}}\n"
        "params: {w: {shape: [16, 16], dtype: %s, layout: R}}\n"
        "hardware: {flops: 1e3}\n"
        "ops: ['narrow = to(w, \"bf16\")', 'loss = sum(gelu(linear(x, narrow)))']\n"
        "outputs: [loss]\nbackward: loss\nlayouts: {%s}\n",
        parameter, pins);
}

Test(precision, a_wide_gradient_that_is_reduced_narrow_over_many_ranks) {
    const char *report = expect(1, training("f32", "narrow.grad: R"), "");
    assert_contains(report, "`narrow.grad` loses precision as a partial value in bf16");
    assert_contains(report, "reduce it in f32");
    expect(0, training("f32", "narrow.grad: R"), "-D dp=4");
    expect(0, training("f32", "narrow.grad: P(sum), w.grad: P(sum)"), "");
    expect(0, training("bf16", ""), "");
}

Test(precision, random_plans_in_narrow_types_raise_no_alarm) {
    int verified = 0;
    for (uint64_t seed = 0; seed < 60; seed++) {
        Arena *arena = arena_new();
        PlanRecipe recipe = {.most_ops = 10, .most_axes = 3, .scale = 1, .backward = seed % 2};
        const char *text = arena_format(arena, "dtype: %s\n%s", seed % 3 ? "bf16" : "f16",
                                        random_plan(arena, &(Random){seed}, recipe));
        Diag diag = {.arena = arena};
        Text report = {.arena = arena};
        const Plan *plan = plan_job(load_plan(arena, text), &diag);
        if (plan)
            cr_expect_eq(verify_plan(plan, &(VerifyOptions){0}, &diag, &report), VERIFY_AGREES,
                         "%s%s", text, text_string(&report));
        verified += plan != NULL;
        arena_free(arena);
    }
    cr_assert_gt(verified, 30);
}
