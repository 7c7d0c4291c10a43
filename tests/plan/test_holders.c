// Pipelines that are written by hand, with `On` in their pins.
#include "plan/planned.h"
#include "support/fixture.h"
#include "support/scratch.h"

#include <string.h>

ARENA_SUITE(holders);

// Two layers on each stage, between an embedding and a head that are tied.
static Planned pipeline_of(int stages, int width, const char *keys) {
    Text pins = {.arena = arena};
    for (int stage = 0; stage < stages; stage++)
        text_format(&pins, "  param layers.{%d..%d}.**: {pp: On(%d)}\n", 2 * stage, 2 * stage + 1,
                    stage);
    return try_planning(
        "mesh: {pp: %d, dp: 2}\ndims: {D: %d}\n"
        "modules:\n"
        "  block:\n"
        "    inputs: [x]\n"
        "    params: {up: [4 * D, D], down: [D, 4 * D]}\n"
        "    ops: ['y = x + linear(dropout(tanh(linear(x, up)), 0.5, true), down)']\n"
        "    outputs: [y]\n"
        "inputs: {ids: {shape: [2 * D], dtype: i64, range: [0, D]}}\n"
        "params: {table: [D, D]}\n"
        "ops:\n"
        "  - layers = block(embedding(ids, table), repeat=2 * pp)\n"
        "  - loss = mean(square(linear(layers, table)))\n"
        "outputs: [loss]\n%s\n"
        "layouts:\n  ids: [On(0), S(0)]\n  table: {pp: 'On(0,-1)'}\n%s",
        stages, width, keys, text_string(&pins));
}

// Those that only cross `pp`, in one phase.
static int hand_overs(Planned planned, Phase phase) {
    int count = 0;
    EACH (step, planned.plan->steps)
        count += (*step)->move && (*step)->move->axes == 1 && (*step)->phase == phase;
    return count;
}

Test(holders, ops_run_on_the_stage_of_their_parameters) {
    enum { STAGES = 12 };
    Planned planned = pipeline_of(STAGES, 512, "");
    cr_assert_str_eq(planned.said, "");
    for (int stage = 0; stage < STAGES; stage++)
        cr_expect_str_eq(layout_named(planned, arena_format(arena, "layers.%d.y~2", 2 * stage + 1)),
                         arena_format(arena, "[On(%d), S(0)]", stage));
    cr_assert_eq(hand_overs(planned, PHASE_FORWARD), STAGES - 1);
    arena_free(planned.arena);
}

Test(holders, gradients_and_optimizer_state_stay_with_their_parameters) {
    Planned planned = pipeline_of(3, 4,
                                  "backward: loss\nmicrobatches: 2\n"
                                  "optimizer: {kind: adamw, lr: 0.1, clip: 0.1, shard: [pp, dp]}");
    cr_assert_str_eq(planned.said, "");
    cr_assert_str_eq(layout_named(planned, "layers.2.up.grad"), "[On(1), S(0)]");
    cr_assert_str_eq(layout_named(planned, "layers.5.up.exp_avg"), "[On(2), S(0)]");
    cr_assert_str_eq(layout_named(planned, "table.grad"), "[On(0,2), S(0)]");
    assert_verifies(planned);
    arena_free(planned.arena);
}

Test(holders, a_tied_gradient_changes_stage_once_in_a_step) {
    Planned planned = pipeline_of(4, 512, "backward: loss\nmicrobatches: 8");
    int each = 0;
    EACH (step, planned.plan->steps)
        each += (*step)->move && (*step)->move->axes & 1 && (*step)->cadence == SG_EACH;
    cr_assert_eq(each, 2 * 3, "%s", collectives_of(planned));
    arena_free(planned.arena);
}

Test(holders, a_cache_goes_to_another_pool_in_one_exchange) {
    Planned planned = try_planning("mesh: {pool: 2, tp: 4}\ninputs: {keys: [8, 12]}\n"
                                   "ops: [moved = identity(keys)]\noutputs: [moved]\n"
                                   "layouts: {keys: [On(0), S(1)], moved: [On(1), S(0)]}");
    cr_assert_str_eq(planned.said, "");
    cr_assert_eq(planned.plan->totals.comm_bytes, 96);
    cr_assert_null(strchr(collectives_of(planned), ' '));
    assert_verifies(planned);
    arena_free(planned.arena);
}

Test(holders, what_is_stored_does_not_leave_its_holders) {
    static const char plan[] =
        "mesh: {pp: 2}\n%s: {a: [8], b: [8]}\nops: [y = a * b]\noutputs: [y]\n"
        "%s\nlayouts: {a: On(0), b: On(1)}";
    Planned params = try_planning(plan, "params", "");
    assert_contains(params.said, "moves along pp at every step");
    Planned state = try_planning(plan, "state", "updates: {a: y, b: y}");
    cr_assert_null(state.plan);
    assert_contains(state.said, "would have to move along pp");
    arena_free(params.arena);
    arena_free(state.arena);
}
