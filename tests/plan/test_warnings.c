#include "plan/planned.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

// The pin warns, with this advice, and the advised pin does not.
static void assert_advice_mends(const char *plan, const char *warning, const char *advice) {
    Planned warned = try_planning("%s", plan);
    assert_contains(warned.said, warning);
    assert_contains(warned.said, arena_format(warned.arena, "`%s`", advice));
    Planned mended = try_planning("%s  %s\n", plan, advice);
    cr_assert_str_eq(mended.said, "");
    arena_free(warned.arena);
    arena_free(mended.arena);
}

#define PROJECTION "inputs: {x: [8, 16]}\nparams: {w: [24, 16]}\noutputs: [y]\n"

Test(warnings, a_parameter_that_must_move) {
    assert_advice_mends("mesh: {tp: 2}\nfsdp: []\n" PROJECTION
                        "ops:\n  - v, order = sort(w, 0)\n  - y = linear(x, v)\n"
                        "layouts:\n  x: S(0)\n  param w: S(0)\n",
                        "the parameter `w` moves along tp", "w: {tp: R}");
}

Test(warnings, a_shard_that_cuts_a_head) {
    const char *ops = "ops:\n  - y = softmax(unflatten(linear(x, w), 1, [%d, -1]), -1)\n"
                      "layouts:\n  param w: S(0)\n";
    const char *advice[] = {"w: {tp: S(0, copies=2)}", "w: {tp: S(0, sizes=(8,8,4,4))}"};
    for (int i = 0; i < 2; i++) {
        Text plan = {.arena = arena_new()};
        text_add(&plan, "mesh: {tp: 4}\n" PROJECTION);
        text_format(&plan, ops, i ? 6 : 2);
        assert_advice_mends(text_string(&plan), "heads of", advice[i]);
        arena_free(plan.arena);
    }
}

Test(warnings, a_cache_left_whole_under_split_heads) {
    static const char *const cases[][2] = {{"2", "S(1)"}, {"8", "S(1, copies=2)"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Arena *arena = arena_new();
        const char *plan = arena_format(
            arena,
            "mesh: {tp: %s}\ninputs: {x: [8, 16], at: {shape: [8], dtype: i64}}\n"
            "params: {w: [24, 16]}\nstate: {cache_12: [64, 4, 6]}\noutputs: [y]\nops:\n"
            "  - next = index_copy(cache_12, 0, at, unflatten(linear(x, w), 1, [4, 6]))\n"
            "  - y = softmax(next, -1)\nupdates: {cache_12: next}\n"
            "styles: {tp: {w: unit_colwise}}\nlayouts:\n  x: R\n",
            cases[i][0]);
        assert_advice_mends(plan, "all of the state `cache_12`",
                            arena_format(arena, "state cache_*: {tp: %s}", cases[i][1]));
        cr_expect_str_eq(try_planning("%s  cache_12: R\n", plan).said, "");
        arena_free(arena);
    }
}

Test(warnings, a_shard_that_cuts_across_fused_pieces) {
    assert_advice_mends("mesh: {tp: 2}\n" PROJECTION
                        "ops:\n  - u, v = chunk(linear(x, w), 2, dim=1)\n"
                        "  - y = u * v\nlayouts:\n  param w: S(0)\n",
                        "2 fused pieces of 12", "w: {tp: SS(0,2)}");
}

Test(warnings, a_shard_that_cuts_across_fused_pieces_of_unequal_size) {
    assert_advice_mends("mesh: {tp: 2}\n" PROJECTION
                        "ops:\n  - q, u, v = split(linear(x, w), [16, 4, 4], dim=1)\n"
                        "  - y = u * v\nlayouts:\n  param w: S(0)\n",
                        "3 fused pieces of 16,4,4", "w: {tp: S(0, parts=(16,4,4))}");
}

Test(warnings, none_for_a_cut_that_the_planner_chose) {
    Planned planned = try_planning(
        "mesh: {dp: 2, tp: 2}\ninputs: {x: [64]}\nparams: {w: [64]}\nops: [y = x * w]\n"
        "outputs: [y]\nlayouts: {x: 'S(0), S(0)', w: 'S(0), auto'}\n");
    cr_assert_str_eq(layout_named(planned, "w"), "[S(0), S(0)]");
    cr_assert_str_eq(planned.said, "");
    arena_free(planned.arena);
}

Test(warnings, fsdp_outside_tensor_parallelism) {
    assert_advice_mends("mesh: {dp: 2, tp: 2}\n" PROJECTION "ops:\n  - y = linear(x, w)\n"
                        "layouts:\n  x: {dp: S(0)}\n  param w: [S(0), S(0)]\n",
                        "over the FSDP axis dp before tp", "w: {dp: S(0, inner=true)}");
}

Test(warnings, an_axis_that_nothing_uses) {
    assert_advice_mends("mesh: {dp: 2, tp: 2}\n" PROJECTION "ops:\n  - y = linear(x, w)\n"
                        "layouts:\n  w: {tp: S(0)}\n",
                        "no pin uses the mesh axis dp", "input **: {dp: S(0)}");
}

Test(warnings, a_shard_that_cuts_across_the_halves_of_a_gate) {
    static const char *const readers[] = {
        "y = swiglu(linear(x, w))", "y = glu(linear(x, w))", "y = gated(x, linear(x, w))",
        "u, v = unbind(unflatten(linear(x, w), 1, [2, 12]), 1)\n  - y = u * v",
        "h = reshape(linear(x, w), [8, 2, 12])\n  - y = select(h, 1, 0) * select(h, 1, 1)"};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        Arena *arena = arena_new();
        assert_advice_mends(arena_format(arena,
                                         "mesh: {tp: 4}\n" PROJECTION
                                         "modules:\n  gated: {inputs: [x, w], "
                                         "rule: 't k!, t (2 f) -> t f', outputs: [y]}\n"
                                         "ops:\n  - %s\nlayouts:\n  param w: S(0)\n",
                                         readers[i]),
                            "2 fused pieces of 12", "w: {tp: SS(0,2)}");
        arena_free(arena);
    }
}
