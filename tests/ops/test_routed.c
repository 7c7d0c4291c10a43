// Mixtures of experts under every way of routing their rows, against the unsharded run.
#include "driver/passes.h"
#include "schedule/steps.h"
#include "shard/propagate.h"
#include "shard/routing.h"
#include "support/fixture.h"
#include "support/load.h"
#include "verify/verify.h"

ARENA_SUITE(routed);

// Five experts and seven tokens leave some ranks none of either.
static const char MODEL[] =
    "mesh: {a: %d, b: %d}\n"
    "dims: {T: %s}\n"
    "inputs: {x: [T, 3], ids: {shape: [T, 2], dtype: i64}, weights: [T, 2]}\n"
    "params: {up: [5, 3, 4], bias: [5, 4], gain: [4], shared: [4, 4], down: [5, 2, 3]}\n"
    "ops:\n"
    "  - rows, ends = dispatch(x, ids, 5)\n"
    "  - h = grouped_mm(rows, up, ends) + grouped_rows(bias, ends, 2 * T)\n"
    "  - g = linear(rms_norm(softmax(h, 1), [4], gain), shared)\n"
    "  - left, right = chunk(h, 2, 1)\n"
    "  - out = grouped_mm(silu(slice(g, 1, 0, 4, 2)) * right + left, down, ends)\n"
    "  - y = combine(out + rows, ids, weights)\n"
    "  - loss = sum(y * y)\n"
    "outputs: [y]\n"
    "backward: {loss: loss, wrt: [x, weights, up, bias, gain, shared, down]}\n";

static const Choice *choice_for(Strategies *strategies, const Vertex *vertex, int axis,
                                sg_routing routing, sg_placement tokens) {
    Choices options = {0};
    if (routing)
        add_routed_options(strategies, arena, vertex, axis,
                           routing == SG_BY_GROUP ? (sg_placement){0} : tokens, &options);
    if (!options.count)
        return choice_replicate(strategies);
    return options.at[routing == SG_BY_TOKEN ? 0 : options.count - 1];
}

// Returns whether every op of the region can follow these routings.
static bool check(const char *text, const sg_routing routings[2], sg_placement tokens) {
    const Job *job = load_plan(arena, text);
    Strategies strategies = {job, job->target, .arena = arena};
    Costs costs = costs_new(&strategies);
    Diag diag = {.arena = arena};
    FactorGraph factor_graph = {0};
    bool followed;
    cr_assert(factor_graph_build(&factor_graph, &strategies, &diag, true) &&
              propagate(&costs, &factor_graph, &diag, &followed));
    EACH (vertex, factor_graph.vertices) {
        cr_assert((*vertex)->region || !(*vertex)->rule->rows.sorting);
        if (!(*vertex)->region)
            continue;
        const Choice *choices[] = {
            choice_for(&strategies, *vertex, 0, routings[0], (sg_placement){1, 1, .copies = 1}),
            choice_for(&strategies, *vertex, 1, routings[1], tokens)};
        if (!((*vertex)->strategy = strategy_of(&strategies, (*vertex)->rule, choices)))
            return false;
    }
    Plan *plan = schedule_plan(
        arena, &costs, &(Outline){.factor_graph = &factor_graph, .thrift.overlaps = true}, NULL);
    cr_assert_null(plan->unrouted, "no route for `%s` under %d, %d",
                   plan->unrouted ? plan->unrouted->name : "", routings[0], routings[1]);
    name_steps(plan);
    Text report = {.arena = arena};
    cr_expect_eq(verify_plan(plan, &(VerifyOptions){.seed = 1}, &diag, &report), VERIFY_AGREES,
                 "routings %d, %d: %s%s", routings[0], routings[1], text_string(&report),
                 diag_text(&diag));
    return true;
}

static int check_all(int a, int b, const char *tokens, sg_placement cut) {
    int count = 0;
    for (sg_routing first = SG_UNROUTED; first <= SG_BY_GROUP; first++)
        for (sg_routing second = SG_UNROUTED; second <= SG_BY_GROUP; second++)
            count +=
                check(arena_format(arena, MODEL, a, b, tokens), (sg_routing[]){first, second}, cut);
    return count;
}

// All 16 but by token or by expert inside by group, and by group inside by expert.
Test(routed, every_routing_on_two_axes_is_sound) {
    cr_assert_eq(check_all(2, 3, "7", (sg_placement){1, 1, .copies = 1}), 13);
}

Test(routed, so_it_is_at_run_time_sizes) {
    cr_assert_eq(check_all(2, 2, "{max: 9}", (sg_placement){1, 1, .copies = 1}), 13);
}

Test(routed, so_it_is_on_unequal_shards) {
    cr_assert_eq(
        check_all(1, 3, "7", (sg_placement){1, 1, 1, .ends = (const int64_t[]){5, 5, 7, -1}}), 16);
}

Test(routed, so_it_is_where_a_sequence_is_split) {
    cr_assert_eq(check_all(2, 2, "12", (sg_placement){2, 1, .copies = 1}), 13);
    cr_assert_eq(check_all(2, 2, "20", (sg_placement){2, 1, .copies = 1, .zigzag = 1}), 13);
}
