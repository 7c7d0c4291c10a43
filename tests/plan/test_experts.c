// Which plans send rows to their experts, and what they then cost.
#include "lower/lower.h"
#include "planned.h"
#include "shardgen/context.h"
#include "shardgen/threads.h"
#include "support/load.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

// Slow devices, so that small tensors are split as large ones would be.
#define LAYER(MESH, ROWS)                                                                          \
    "mesh: " MESH "\nhardware: {flops: 1e4, latency: 0}\ndims: {T: 24, D: 4, F: 16, X: 8, K: 2}\n" \
    "modules:\n  moe:\n    inputs: [x]\n"                                                          \
    "    params: {router: [X, D], up: [X, D, F], down: [X, F, D]}\n    ops:\n"                     \
    "      - weights, ids = topk(softmax(linear(x, router), -1), K)\n"                             \
    "      - rows, ends = dispatch(x, ids, X)\n"                                                   \
    "      - others, other_ends = dispatch(x, X - 1 - ids, X)\n"                                   \
    "      - h = silu(grouped_mm(" ROWS ", up, ends))\n"                                           \
    "      - out = grouped_mm(h, down, ends)\n"                                                    \
    "      - y = x + combine(out, ids, weights)\n    outputs: [y]\n"                               \
    "inputs: {x: [T, D]}\nfsdp: []\nstyles: {ep: {up: grouped_gemm, down: grouped_gemm}}\n"

#define ONCE "ops: [y = moe(x)]\noutputs: [y]\n"
#define TRAINED                                                                                    \
    "ops: [\"y = moe(x, repeat=4)\", loss = mean(y * y)]\noutputs: [loss]\nbackward: loss\n"
#define SPLIT "layouts: {x: {ep: S(0)}}\n"

static int count_moves(Planned planned, sg_move_kind kind) {
    int count = 0;
    cr_assert(planned.plan, "%s", planned.said);
    EACH (step, planned.plan->steps)
        count += (*step)->move && (*step)->move->kind == kind &&
                 ((*step)->move->from->ragged | (*step)->move->to->ragged);
    return count;
}

Test(experts, get_their_rows_by_two_all_to_alls_priced_at_an_even_load) {
    Planned planned = try_planning(LAYER("{ep: 4}", "rows") ONCE SPLIT);
    cr_assert_str_eq(collectives_of(planned),
                     "y.ends:reduce_scatter y.rows:all_to_all y.out:all_to_all");
    cr_assert_str_eq(layout_named(planned, "y.h"), "[S(0, block=2, by=expert)]");
    cr_assert_eq(planned.plan->totals.comm_bytes, 2 * (12 * 4 * 4) * 3 / 4 + 3 * 8 * 4);
    assert_verifies(planned);
}

Test(experts, pick_their_rows_where_all_ranks_have_all_tokens) {
    Planned planned = try_planning(LAYER("{ep: 2}", "rows") ONCE "layouts: {y: [P(sum)]}\n");
    cr_assert_eq(count_moves(planned, SG_ALL_TO_ALL), 0);
    cr_assert_str_eq(layout_named(planned, "y.h"), "[S(0, by=group)]");
    assert_verifies(planned);
}

Test(experts, have_room_for_the_worst_case_or_as_stated) {
    static const struct {
        const char *setting;
        int64_t rows;
    } cases[] = {{"", 48},
                 {"expert_capacity: 1.5\n", 18},
                 {"expert_capacity: 1.01\n", 13},
                 {"expert_capacity: 9\n", 48}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Planned planned = try_planning(LAYER("{ep: 4}", "rows") ONCE SPLIT "%s", cases[i].setting);
        const Tensor *hidden = tensor_named(planned.plan->job, "y.h");
        cr_expect_eq(value_bytes(planned.plan->homes[hidden->index]), cases[i].rows * 16 * 4);
    }
}

Test(experts, train_beside_every_other_kind_of_parallelism) {
    static const char *const plans[] = {
        LAYER("{dp: 2, ep: 2}", "rows") TRAINED
        "layouts: {x: [S(0), S(0)]}\noptimizer: sgd\nmicrobatches: 2\n",
        LAYER("{ep: 2, tp: 2}", "rows") TRAINED
        "layouts: {x: {ep: S(0)}, \"**.up\": {tp: S(2)}, \"**.down\": {tp: S(1)}}\n",
        LAYER("{pp: 2, ep: 2}", "rows") TRAINED SPLIT "pipeline: pp\nmicrobatches: 3\n",
        LAYER("{ep: 3}", "rows") TRAINED SPLIT "recompute: [y.*]\n"};
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        Planned planned = try_planning("%s", plans[i]);
        cr_expect_geq(count_moves(planned, SG_ALL_TO_ALL), 4 * 4 - 1, "plan %zu", i);
        assert_verifies(planned);
    }
}

Test(experts, keep_their_rows_while_interleaved_features_are_sliced) {
    Planned planned = try_planning(
        "mesh: {ep: 2, tp: 2}\nhardware: {flops: 1e4, latency: 0}\nfsdp: []\n"
        "inputs: {x: [24, 4], ids: {shape: [24, 1], dtype: i64}}\nparams: {up: [4, 4, 32], down: "
        "[4, 16, 4]}\n"
        "ops:\n  - rows, ends = dispatch(x, ids, 4)\n  - h = grouped_mm(rows, up, ends)\n"
        "  - g = slice(h, 1, 0, 32, 2) * slice(h, 1, 1, 32, 2)\n  - y = combine(grouped_mm(g, "
        "down, ends), ids)\n"
        "outputs: [y]\nlayouts: {\"[xy]\": [S(0), R], up: [S(0), S(2)], down: [S(0), S(1)]}\n");
    cr_assert_str_eq(layout_named(planned, "g"), "[S(0, by=expert), S(1)]");
    assert_verifies(planned);
}

Test(experts, gather_their_tokens_where_the_order_of_the_rows_shows) {
    static const char *const plans[] = {
        LAYER("{ep: 2}", "cumsum(rows, 0)") ONCE SPLIT,
        LAYER("{ep: 2}", "dropout(rows)") ONCE SPLIT,
        LAYER("{ep: 2}", "rows * unsqueeze(arange(T * K), 1)") ONCE SPLIT,
        LAYER("{ep: 2}", "rows + others") ONCE SPLIT,
        LAYER("{ep: 2}", "others") ONCE SPLIT,
        LAYER("{ep: 2}", "rows") "ops: [y = moe(x)]\noutputs: [y, y.h]\n" SPLIT,
        LAYER("{ep: 2}", "rows") ONCE "layouts: {x: [S(0)], y.ends: [R]}\n",
        LAYER("{ep: 2}", "rows") ONCE SPLIT "techniques: false\n"};
    static const char *const causes[] = {
        "the cumsum that makes", "the dropout that makes", "the arange that makes", "other `ids`",
        "other `ids`",           "`y.h` has its rows",     "pinned ones",           ""};
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        Planned planned = try_planning("%s", plans[i]);
        cr_expect_eq(count_moves(planned, SG_ALL_TO_ALL), 0, "plan %zu", i);
        assert_contains(planned.said, causes[i]);
        assert_verifies(planned);
    }
}

Test(experts, take_tokens_from_unequal_shards_and_from_a_stage_of_statements) {
    static const char *const plans[] = {
        LAYER("{ep: 3}", "rows") ONCE "layouts: {x: [\"S(0, sizes=(9,7,8))\"]}\n",
        LAYER("{pp: 3, ep: 2}", "rows") ONCE SPLIT "pipeline: pp\nmicrobatches: 3\n"};
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        Planned planned = try_planning("%s", plans[i]);
        cr_expect_eq(count_moves(planned, SG_ALL_TO_ALL), 2, "plan %zu", i);
        cr_expect_str_empty(planned.said);
        assert_verifies(planned);
    }
}

Test(experts, get_their_rows_among_the_holders_of_another_axis) {
    static const char *const plans[] = {
        LAYER("{ep: 4, pp: 2}", "rows") ONCE
        "layouts: {x: [S(0), On(1)], param **: {pp: On(1)}, y: {pp: On(0)}}\n",
        LAYER("{pp: 3, ep: 2}", "rows") TRAINED
        "layouts: {x: [On(0), S(0)], \"param y.[01].*\": {pp: On(0)},\n"
        "          \"param y.[23].*\": {pp: \"On(1,2)\"}}\n"};
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        Planned planned = try_planning("%s", plans[i]);
        int placed = 0;
        cr_assert(planned.plan, "%s", planned.said);
        EACH (value, planned.plan->values)
            placed += (*value)->layout->ragged && (*value)->layout->placed;
        cr_expect_gt(placed, 0, "plan %zu", i);
        cr_expect(i || count_moves(planned, SG_ALL_TO_ALL) == 2);
        assert_verifies(planned);
    }
}

// One `grouped_mm` runs on the holders of its weight, and its gradient on all ranks.
Test(experts, share_their_ends_between_ops_with_different_holders) {
    assert_verifies(try_planning(
        "mesh: {a: 2, b: 3, q: 2}\ndims: {T: 3, X: 4, D: 4, F: 3}\ninputs: {x: [T, D]}\n"
        "modules:\n  moe:\n    inputs: [x]\n"
        "    params: {router: [X, D], up: [X, D, F], down: [X, F, D]}\n    ops:\n"
        "      - w, ids = topk(softmax(linear(x, router), -1), 1)\n"
        "      - rows, ends = dispatch(x, ids, X)\n      - h = grouped_mm(rows, up, ends)\n"
        "      - y = combine(grouped_mm(h + amax(h), down, ends), ids)\n    outputs: [y]\n"
        "ops: ['layers = moe(x, repeat=2)', loss = sum(sin(layers))]\noutputs: [loss]\n"
        "layouts: {x: {b: S(0), q: On(1)}, layers.*.up: {a: S(2), b: S(0)},\n"
        "          layers.*.down: {a: S(1), b: S(0)}, param **: {q: On(0)}}\n"
        "hardware: {latency: 0.000001 ns, bandwidth: 1 GB/s, flops: 1000}\nfsdp: []\n"
        "backward: loss\nmicrobatches: 2\n"));
}

// Rank 0 leaves its result half written, and fails.
static int fail_on_one_rank(const sg_call *call) {
    int64_t *result = call->outputs->data;
    const int64_t *input = call->inputs->data;
    if (!strcmp(call->op, "neg")) {
        *result = 99;
        return !call->outputs->coords[0];
    }
    *(bool *)call->user = input[0] == 0 && input[1] == 99;
    return 0;
}

static int run_after_failure(const sg_transport *transport, void *plan) {
    bool is_clean = !transport->rank;
    sg_kernel kernel = {NULL, fail_on_one_rank, SG_ADJUST_ALL};
    sg_context *context = sg_create(
        plan,
        &(sg_options){
            .transport = transport, .kernels = &kernel, .kernel_count = 1, .user = &is_clean},
        NULL);
    bool fails = !sg_allocate(context) && sg_run(context);
    sg_destroy(context);
    return !fails || !is_clean;
}

Test(experts, get_no_stray_ids_from_a_rank_that_has_failed) {
    Planned planned = try_planning("mesh: {ep: 2}\ninputs: {x: {shape: [2], dtype: i64}}\n"
                                   "ops: [ids = neg(x), \"y, order = sort(ids)\"]\noutputs: [y]\n"
                                   "layouts: {x: S(0), ids: S(0)}\n");
    cr_assert(planned.plan, "%s", planned.said);
    cr_expect_eq(
        sg_threads_run(2, run_after_failure, &lower_plan(planned.arena, planned.plan)->plan), 0);
}

Test(experts, may_be_counted_while_they_are_routed) {
    Planned planned =
        try_planning(LAYER("{ep: 2}", "rows") "ops: [y = moe(x)]\noutputs: [y, y.ends]\n" SPLIT);
    cr_assert_eq(count_moves(planned, SG_ALL_TO_ALL), 2);
    assert_verifies(planned);
}

Test(experts, refuse_what_cannot_be_meant) {
    static const Refusal refusals[] = {
        {"expert_capacity: 0.5", {"must be from 1", "even load"}},
        {"expert_capacity: [2]", {"`expert_capacity` must be a single value"}},
        {"layouts: {x: [\"S(0, by=expert)\"]}", {"only the planner gives a placement `by`"}},
        {"ops: [\"r, e = dispatch(x, ids, 0)\"]", {"at least 1 expert"}},
        {"ops: [\"y = combine(x, ids)\"]", {"one for each of `ids`"}}};
    assert_plans_refused(
        "mesh: {ep: 2}\noutputs: [x]\ninputs: {x: [4, 3], ids: {shape: [4, 2], dtype: i64}}\n",
        refusals, COUNT_OF(refusals));
}
