// Shards of unequal sizes, and zigzag ones, through whole plans.
#include "plan/planned.h"
#include "support/load.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

#define PROJECTIONS                                                                                \
    "mesh: {%s}\ndims: {H: %d, K: %d, E: 2}\ninputs: {x: [2, 3, 5]}\noutputs: [y]\n"               \
    "params: {wq: [H * E, 5], wk: [K * E, 5], wv: [K * E, 5], wo: [5, H * E]}\nops:\n"             \
    "  - q = transpose(unflatten(linear(x, wq), -1, [H, E]), 1, 2)\n"                              \
    "  - k = transpose(unflatten(linear(x, wk), -1, [K, E]), 1, 2)\n"                              \
    "  - v = transpose(unflatten(linear(x, wv), -1, [K, E]), 1, 2)\n"
#define GROUPED "  - o = scaled_dot_product_attention(q, k, v, is_causal=true, enable_gqa=true)\n"
#define REPEATED                                                                                   \
    "  - kk = flatten(expand(unsqueeze(k, 2), [2, K, H / K, 3, E]), 1, 2)\n"                       \
    "  - vv = flatten(expand(unsqueeze(v, 2), [2, K, H / K, 3, E]), 1, 2)\n"                       \
    "  - o = scaled_dot_product_attention(q, kk, vv, is_causal=true)\n"
#define OUTPUT "  - y = linear(flatten(transpose(o, 1, 2), 2), wo)\n"
#define STYLES                                                                                     \
    "styles: {tp: {wq: unit_colwise, wk: unit_colwise, wv: unit_colwise, wo: unit_rowwise}}\n"

Test(unequal, whole_heads_stay_with_their_kv_heads) {
    static const struct {
        const char *mesh;
        int heads, kv_heads;
        const char *queries, *keys;
    } cases[] = {
        {"tp: 3", 16, 8, "[S(0, block=4)]", "[S(0)]"},
        {"tp: 7", 16, 8, "[S(0, sizes=(8,4,4,4,4,4,4))]", "[S(0, sizes=(4,2,2,2,2,2,2))]"},
        {"tp: 4", 14, 2, "[S(0, sizes=(8,6,8,6))]", "[S(0, copies=2)]"},
        {"tp: 8", 12, 3, "[S(0, block=4)]", "[S(0, copies=2)]"},
        {"tp: 4", 12, 3, "[S(0, block=8)]", "[S(0)]"},
        {"tp: 4", 5, 5, "[S(0, sizes=(4,2,2,2))]", "[S(0, sizes=(4,2,2,2))]"},
        {"tp: 4", 5, 1, "[S(0, sizes=(4,2,2,2))]", "[R]"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        Planned planned =
            try_planning(PROJECTIONS "%s" OUTPUT STYLES "layouts: {y: R}\n", cases[i / 2].mesh,
                         cases[i / 2].heads, cases[i / 2].kv_heads, i % 2 ? REPEATED : GROUPED);
        cr_expect_str_eq(planned.said, "");
        cr_expect_str_eq(layout_named(planned, "wq"), cases[i / 2].queries, "%zu: %s", i,
                         layout_named(planned, "wq"));
        cr_expect_str_eq(layout_named(planned, "wk"), cases[i / 2].keys, "%zu: %s", i,
                         layout_named(planned, "wk"));
        cr_expect_str_eq(collectives_of(planned), "y:all_reduce", "%zu: %s", i,
                         collectives_of(planned));
        assert_verifies(planned);
        arena_free(planned.arena);
    }
}

// 9 heads in groups of 3 lie on 4 ranks as they do without groups.
Test(unequal, a_weight_is_not_copied_for_another_spelling_of_its_layout) {
    Planned planned = try_planning(
        "mesh: {tp: 4}\nparams: {w: [18]}\nops: [v = identity(w), y = -v]\noutputs: [y]\n"
        "layouts: {w: 'S(0, block=6)', v: 'S(0, block=2)'}\n");
    int slices = 0;
    EACH (step, planned.plan->steps)
        slices += (*step)->move && (*step)->outputs[0]->buffer == (*step)->inputs[0]->buffer;
    cr_assert_eq(slices, 1);
    assert_verifies(planned);
    arena_free(planned.arena);
}

Test(unequal, heads_train_under_fsdp) {
    static const char *const pins[][2] = {
        {"S(0, inner=true)", "[S(0, parts=(8,6,8,6)), S(0, sizes=(4,3,4,3))]"},
        {"S(0)", "[S(0), S(0)]"}};
    for (size_t i = 0; i < COUNT_OF(pins); i++) {
        Planned planned = try_planning(PROJECTIONS GROUPED OUTPUT
                                       "  - loss = sum(y * y)\nbackward: loss\n" STYLES
                                       "layouts: {x: {dp: S(0)}, 'param **': {dp: '%s'}}\n",
                                       "dp: 2, tp: 4", 14, 2, pins[i][0]);
        cr_expect_str_eq(layout_named(planned, "wq"), pins[i][1], "%s",
                         layout_named(planned, "wq"));
        cr_expect(i || !*planned.said, "%s", planned.said);
        assert_verifies(planned);
        arena_free(planned.arena);
    }
}

Test(unequal, a_warning_names_the_cut_that_keeps_groups_together) {
    Planned planned = try_planning(PROJECTIONS GROUPED OUTPUT
                                   "layouts: {'w[kv]': S(0), wq: S(0), wo: S(1), y: R}\n",
                                   "tp: 4", 12, 3);
    assert_contains(planned.said, "part query heads from their 3 KV heads");
    assert_contains(planned.said, "`wq: {tp: S(0, block=8)}`");
    arena_free(planned.arena);
    planned = try_planning(PROJECTIONS GROUPED OUTPUT
                           "layouts: {'w[kv]': 'S(0, copies=2)', wq: S(0), y: R}\n",
                           "tp: 4", 14, 2);
    assert_contains(planned.said, "`wq: {tp: S(0, sizes=(8,6,8,6))}`");
    arena_free(planned.arena);
}

Test(unequal, sizes_pass_through_a_fused_weight) {
    Planned planned = try_planning(
        "mesh: {tp: 3}\ninputs: {x: [6, 4]}\nparams: {up: [16, 4], down: [4, 8]}\nops:\n"
        "  - a, b = chunk(linear(x, up), 2, -1)\n  - y = linear(silu(a) * b, down)\n"
        "  - loss = sum(y * y)\nbackward: loss\noutputs: [loss]\n"
        "layouts: {up: 'SS(0,2, sizes=(1,5,2))', down: 'S(1, sizes=(1,5,2))', y: R}\n");
    cr_assert_str_eq(collectives_of(planned), "y:all_reduce");
    assert_verifies(planned);
    arena_free(planned.arena);
}

Test(unequal, a_zigzag_sequence_moves_only_keys_and_sums) {
    static const char *const lengths[] = {"12", "11", "{max: 12}"};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        Planned planned = try_planning(
            "mesh: {cp: 3}\ndims: {T: %s}\ninputs: {x: [8, T, 4]}\nhardware: {latency: 0}\nparams: "
            "{w: [4, 4]}\nops:\n"
            "  - k = identity(x)\n"
            "  - y = scaled_dot_product_attention(linear(x, w), k, k, is_causal=true)\n"
            "  - loss = sum(tanh(%s))\noutputs: [loss]\nbackward: loss\n"
            "layouts: {'[xy]': 'S(1, zigzag=true)', k: R}\n",
            lengths[i], i < 2 ? "flatten(y, 0, 1)" : "y");
        cr_expect_str_eq(collectives_of(planned), "k:all_gather loss:all_reduce w.grad:all_reduce",
                         "%s", collectives_of(planned));
        assert_verifies(planned);
        arena_free(planned.arena);
    }
}

Test(unequal, inner_cannot_follow_blocks_of_a_run_time_size) {
    static const Refusal refusals[] = {{"layouts: {x: ['S(0, inner=true)', 'S(0, block=2)']}",
                                        {"`inner` cannot follow uneven blocks"}}};
    assert_plans_refused(
        "mesh: {a: 2, b: 2}\ndims: {T: {max: 4}}\ninputs: {x: [T]}\noutputs: [x]\n", refusals,
        COUNT_OF(refusals));
}

Test(unequal, the_last_block_of_scales_may_be_short) {
    static const char *const pins[][2] = {{"block=4", "block=1"}, {"sizes=(4,6)", "sizes=(1,2)"}};
    for (size_t i = 0; i < COUNT_OF(pins); i++) {
        Planned planned = try_planning(
            "mesh: {tp: 2}\nmodules:\n  scaled:\n    inputs: [x]\n    outputs: [y]\n"
            "    params: {w: [N, K], s: [ceil(N / 4), ceil(K / 4)]}\n"
            "    rule: 't (k i!), (n j!) (k i!), n k -> t (n j!); sum k; linear x; i=4; j=4'\n"
            "    ops:\n      - all = repeat_interleave(repeat_interleave(s, 4, 0), 4, 1)\n"
            "      - y = linear(x, w * slice(slice(all, 0, 0, N), 1, 0, K))\n"
            "inputs: {x: [2, 7]}\noutputs: [down]\n"
            "ops: ['up = scaled(x, N=10, K=7)', 'down = scaled(silu(up), N=7, K=10)']\n"
            "layouts:\n  up.w: S(0, %s)\n  up.s: S(0, %s)\n  down.w: S(1, %s)\n"
            "  down.s: S(1, %s)\n  down: R\n",
            pins[i][0], pins[i][1], pins[i][0], pins[i][1]);
        cr_expect_str_eq(planned.said, "");
        cr_expect_str_eq(collectives_of(planned), "down.y:all_reduce", "%s",
                         collectives_of(planned));
        assert_verifies(planned);
        arena_free(planned.arena);
    }
}
