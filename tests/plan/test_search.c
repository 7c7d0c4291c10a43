#include "driver/plan.h"
#include "plan/planned.h"
#include "support/exhaustive.h"
#include "support/load.h"
#include "support/random_plan.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <inttypes.h>

#define MLP                                                                                        \
    "modules:\n"                                                                                   \
    "  mlp:\n"                                                                                     \
    "    inputs: [x]\n"                                                                            \
    "    params: {up: [4 * D, D], down: [D, 4 * D]}\n"                                             \
    "    ops:\n"                                                                                   \
    "      - y = x + linear(gelu(linear(x, up)), down)\n"                                          \
    "    outputs: [y]\n"                                                                           \
    "inputs: {x: [B, D]}\n"

#define TRAINED_MLP MLP "ops:\n  - h = mlp(x, repeat=%d)\n  - loss = mean(h * h)\noutputs: [loss]\n"

static int count_of(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

Test(search, adds_partial_values_before_reducing_them) {
    Planned planned =
        try_planning("mesh: {a: 4}\ninputs: {u: [999], v: [999]}\nops: [y = tanh(u + v)]\n"
                     "outputs: [y]\nlayouts: {u: P(sum), v: P(sum), y: R}\n");
    cr_assert_str_eq(collectives_of(planned), "y~1:all_reduce");
    arena_free(planned.arena);
}

Test(search, gathers_after_a_narrowing_cast_and_shares_the_copy) {
    Planned planned =
        try_planning("mesh: {a: 4}\ninputs: {x: [4096]}\nops:\n  - h = to(x, 'bf16')\n"
                     "  - y = cumsum(h, 0)\n  - z = flip(h, [0])\n"
                     "outputs: [y, z]\nlayouts: {x: S(0)}\n");
    cr_assert_str_eq(collectives_of(planned), "h:all_gather");
    arena_free(planned.arena);
}

Test(search, leaves_tensor_parallel_weights_in_place_even_when_moving_them_is_cheaper) {
    Planned planned = try_planning("mesh: {tp: 4}\ndims: {B: 4096, D: 1024}\n" MLP
                                   "ops: [y = mlp(x)]\noutputs: [y]\n"
                                   "layouts: {y.up: S(0), y.down: S(1), y: R}\n");
    assert_lacks(collectives_of(planned), "y.up");
    cr_assert_eq(planned.plan->totals.comm_bytes, 4096 * 1024 * 4 * 3 / 2);
    cr_assert_str_eq(planned.said, "");
    arena_free(planned.arena);
}

Test(search, gathers_sharded_parameters_again_unless_told_to_keep_them) {
    for (int regather = 0; regather < 2; regather++) {
        Planned planned = try_planning(
            "mesh: {dp: 4}\ndims: {B: 65536, D: 256}\nbackward: loss\nregather: %s\n" TRAINED_MLP
            "layouts: {x: S(0), param **: S(0)}\n",
            regather ? "true" : "false", 3);
        const char *collectives = collectives_of(planned);
        cr_assert_eq(count_of(collectives, "h.1.up:all_gather"), 1 + regather, "%s", collectives);
        cr_assert_eq(count_of(collectives, "h.1.up.grad:reduce_scatter"), 1, "%s", collectives);
        arena_free(planned.arena);
    }
}

Test(search, does_not_keep_a_parameter_gathered_as_its_view) {
    Planned planned =
        try_planning("mesh: {dp: 4}\nbackward: {loss: loss, wrt: [x]}\ninputs: {x: [65536, 256]}\n"
                     "params: {w: [256, 256]}\nops:\n  - view = transpose(w, 0, 1)\n  - loss = "
                     "sum(sin(x @ view))\n"
                     "outputs: [loss]\nlayouts: {x: S(0), w: S(0)}\n");
    cr_assert_str_eq(collectives_of(planned), "view:all_gather loss:all_reduce view:all_gather.2");
    arena_free(planned.arena);
}

Test(search, splits_parameters_just_when_memory_demands_it) {
    const char *memories[] = {"80 GB", "1 GB", "100 MB"};
    Planned planned[3];
    for (int i = 0; i < 3; i++)
        planned[i] =
            try_planning("mesh: {dp: 8}\ndims: {B: 4096, D: 1024}\nhardware: {memory: %s}\n"
                         "backward: {loss: loss, optimizer_bytes: 8}\n" TRAINED_MLP
                         "layouts: {x: S(0), param **: auto}\n",
                         memories[i], 12);
    cr_assert(planned[0].plan && planned[1].plan, "%s", planned[1].said);
    cr_assert_leq(planned[1].plan->totals.peak_bytes, 1000000000);
    cr_assert_lt(planned[0].plan->totals.seconds, planned[1].plan->totals.seconds);
    assert_contains(planned[2].said, "the lowest peak reached is");
    assert_contains(planned[2].said, "[memory]");
    for (int i = 0; i < 3; i++)
        arena_free(planned[i].arena);
}

Test(search, keeps_fewer_heads_than_ranks_as_copies) {
    Planned planned = try_planning(
        "mesh: {tp: 4}\nhardware: {latency: 0}\nbackward: {loss: loss, wrt: [k]}\n"
        "inputs: {q: [1, 8, 5, 4], k: [1, 2, 5, 4]}\nops:\n"
        "  - y = scaled_dot_product_attention(q, k, k, enable_gqa=true)\n  - loss = sum(y * y)\n"
        "outputs: [loss]\nlayouts: {q: S(1), k: 'S(1, copies=2)'}\n");
    cr_assert_str_eq(layout_named(planned, "y"), "[S(1)]");
    cr_assert_str_eq(collectives_of(planned), "loss:all_reduce k.grad:all_reduce");
    assert_verifies(planned);
    arena_free(planned.arena);
}

Test(search, gathers_parameters_that_are_nested_in_parts_or_blocks) {
    const char *pins[] = {"S(0, block=8)", "S(0, parts=(24,8,8))",
                          "S(0, parts=(32,4,4), copies=(1,2,2))"};
    for (size_t i = 0; i < COUNT_OF(pins); i++) {
        Planned planned =
            try_planning("mesh: {dp: 2, tp: 2}\ninputs: {x: [64, 4]}\nparams: {w: [40, 4]}\n"
                         "ops: ['y = linear(x, w)']\noutputs: [y]\n"
                         "layouts: {x: {dp: S(0)}, w: {dp: 'S(0, inner=true)', tp: '%s'}}\n",
                         pins[i]);
        cr_assert_str_eq(collectives_of(planned), "w:all_gather", "%s", pins[i]);
        cr_assert_str_eq(planned.said, "");
        assert_verifies(planned);
        arena_free(planned.arena);
    }
}

Test(search, keeps_a_pinned_block_whole_under_a_free_axis) {
    Planned planned =
        try_planning("mesh: {a: 3, b: 2}\ninputs: {x: [16]}\nops: [y = exp(x)]\noutputs: [y]\n"
                     "layouts: {x: 'S(0), S(0)', y: {b: 'S(0, block=4)'}}\n");
    cr_assert_str_eq(layout_named(planned, "y"), "[S(0), S(0, block=4)]");
    cr_assert_str_eq(collectives_of(planned), "y:exchange");
    assert_verifies(planned);
    arena_free(planned.arena);
}

Test(search, does_not_tie_alike_chains_that_carry_different_layouts) {
    Text ops = {.arena = arena_new()};
    for (int i = 2; i < 80; i++)
        text_format(&ops, "  - t%d = exp(t%d)\n", i, i - 2);
    Planned planned =
        try_planning("mesh: {a: 4}\ninputs: {t0: [4096, 4096], t1: [4096, 4096], c: [8]}\n"
                     "ops:\n%s  - z = cumsum(c, 0)\noutputs: [t78, t79, z]\n"
                     "layouts: {t0: S(0), t1: S(1), c: S(0), t78: S(0), t79: S(1)}\n",
                     text_string(&ops));
    cr_assert_str_eq(collectives_of(planned), "c:all_gather");
    arena_free(planned.arena);
    arena_free(ops.arena);
}

Test(search, finds_a_plan_without_collectives_that_takes_three_axes_at_once) {
    Planned planned =
        try_planning("mesh: {a: 4, b: 3, c: 2}\ninputs: {x: [1536, 768], y: [1536, 768]}\n"
                     "params: {w: [4, 768]}\nops:\n  - h = flip(linear(x * y, w), [1])\n"
                     "  - s = sum(h, dim=1)\n  - z = tril(h)\noutputs: [z]\n"
                     "layouts: {y: {a: S(0)}, z: 'P(sum), S(0), S(1)'}\n");
    cr_assert_str_eq(collectives_of(planned), "");
    arena_free(planned.arena);
}

Test(search, splits_an_auto_gradient_to_make_room_for_the_optimizer) {
    Planned planned =
        try_planning("mesh: {dp: 4}\ninputs: {x: [16, 64]}\nparams: {w: [64, 64]}\n"
                     "ops: [loss = sum(sin(x @ w))]\noutputs: [loss]\nhardware: {memory: 150 kB}\n"
                     "backward: {loss: loss, optimizer_bytes: 64}\nlayouts: {w.grad: auto}\n");
    cr_assert_str_eq(layout_named(planned, "w.grad"), "[S(1)]");
    cr_assert_str_eq(collectives_of(planned), "");
    arena_free(planned.arena);
}

Test(search, lowers_the_peak_rather_than_all_bytes_when_memory_is_tight) {
    Planned planned =
        try_planning("mesh: {a: 3, b: 4}\ninputs: {x: [56, 16], y: [56, 16]}\n"
                     "params: {u: [16, 16], bias: [16], v: [16, 40], scale: [40]}\nops:\n"
                     "  - t = x * y\n  - unused = reshape(t, [2, -1])\n"
                     "  - h = scaled_dot_product_attention(t, x, x, is_causal=true)\n"
                     "  - other = scaled_dot_product_attention(h, y, y, is_causal=true)\n"
                     "  - k = linear(h, u, bias)\n  - loss = mean(sin(k @ v * scale))\n"
                     "backward: loss\nregather: false\noutputs: [loss]\nhardware: {memory: 12288}\n"
                     "layouts: {y: 'R, S(1)', x: 'SS(1,2), R', u: 'S(1), R', v: 'S(1), R',\n"
                     "          k: 'S(1), S(1, block=3)'}\n");
    assert_verifies(planned);
    arena_free(planned.arena);
}

// `said` is empty unless it fails.
static Planned plan_with(const char *text, bool exact, bool wants_bound) {
    Arena *arena = arena_new();
    Diag diag = {.arena = arena};
    Job *job = load_plan(arena, text);
    job->exact = exact;
    job->wants_bound = wants_bound;
    const Plan *plan = plan_job(job, &diag);
    return (Planned){arena, plan, plan ? "" : diag_text(&diag)};
}

#define EXPERTS(MESH)                                                                              \
    "mesh: " MESH "\ndims: {D: 4096, F: 14336}\ndtype: bf16\n"                                     \
    "modules:\n  experts:\n    inputs: [x]\n"                                                      \
    "    params: {mix: [D, D], up: [8, D, F], down: [8, F, D]}\n    ops:\n"                        \
    "      - h = gelu(einsum('bxcd,xdf->bxcf', tanh(linear(x, mix)), up))\n"                       \
    "      - y = x + einsum('bxcf,xfd->bxcd', h, down)\n    outputs: [y]\n"                        \
    "inputs: {x: [32, 8, 512, D]}\nops:\n  - h = experts(x, repeat=6)\n  - loss = mean(h * h)\n"   \
    "outputs: [loss]\nbackward: loss\nregather: false\n"                                           \
    "layouts:\n  x: {dp: S(0), ep: S(0)}\n  h.*.up: (ep, dp, tp)\n  h.*.down: (ep, tp, dp)\n"

Test(search, comes_close_to_the_exact_plan_axis_by_axis) {
    Planned usual = plan_with(EXPERTS("{dp: 4, ep: 4, tp: 4}"), false, true);
    Planned exact = plan_with(EXPERTS("{dp: 4, ep: 4, tp: 4}"), true, true);
    cr_assert_eq(usual.plan->gap, -1);
    cr_assert(exact.plan->gap >= 0 && exact.plan->gap <= 0.005, "%g", exact.plan->gap);
    cr_assert_leq(exact.plan->totals.seconds, usual.plan->totals.seconds);
    cr_assert_leq(usual.plan->totals.seconds, exact.plan->totals.seconds * 1.005);
    arena_free(usual.arena);
    arena_free(exact.arena);
}

Test(search, refuses_to_be_exact_on_too_many_axes) {
    Planned planned = plan_with(EXPERTS("{pod: 2, dp: 4, ep: 4, tp: 4}"), true, false);
    cr_assert_null(planned.plan);
    assert_contains(planned.said, "pairs of strategies on 4 mesh axes; the limit is 30 million");
    arena_free(planned.arena);
}

Test(search, finds_a_bound_without_changing_the_plan) {
    const char *text = EXPERTS("{dp: 4, ep: 1, tp: 4}");
    Planned plain = plan_with(text, false, false), bounded = plan_with(text, false, true);
    cr_assert_eq(plain.plan->gap, -1);
    cr_assert(bounded.plan->gap >= 0 && bounded.plan->gap <= 0.01, "%g", bounded.plan->gap);
    cr_assert_str_eq(collectives_of(plain), collectives_of(bounded));
    cr_assert_eq(plain.plan->totals.seconds, bounded.plan->totals.seconds);
    arena_free(plain.arena);
    arena_free(bounded.arena);
}

// The first layer could skip a gather, since its input is whole already.
Test(search, gives_the_first_layer_its_own_plan_only_if_that_saves_enough) {
    const struct {
        int layers;
        const char *first;
    } cases[] = {{4, "[R]"}, {200, "[S(0)]"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Planned planned = try_planning(
            "mesh: {tp: 4}\ndims: {B: 16384, D: 1024}\nmodules:\n  mlp:\n    inputs: [x]\n"
            "    params: {up: [4 * D, D], down: [D, 4 * D]}\n    ops:\n      - n = rms_norm(x, "
            "[D])\n"
            "      - y = x + linear(gelu(linear(n, up)), down)\n    outputs: [y]\n"
            "inputs: {x: [B, D]}\nops:\n  - h = mlp(x, repeat=%d)\noutputs: [h]\n"
            "layouts: {x: R, h.*.up: S(0), h.*.down: S(1)}\n",
            cases[i].layers);
        cr_assert_str_eq(layout_named(planned, "h.0.n"), cases[i].first);
        cr_assert_str_eq(layout_named(planned, "h.2.n"), "[S(0)]");
        arena_free(planned.arena);
    }
}

Test(search, does_not_tie_layers_whose_parameters_are_pinned_apart) {
    Planned planned = try_planning("mesh: {tp: 4}\ndims: {B: 4096, D: 1024}\n" MLP
                                   "ops:\n  - h = mlp(x, repeat=20)\noutputs: [h]\nlayouts:\n  "
                                   "h.*.up: S(0)\n  h.*.down: S(1)\n"
                                   "  h.9.up: R\n  h.9.down: R\n");
    cr_assert_str_eq(layout_named(planned, "h.8.y~2"), "[S(1)]");
    cr_assert_str_eq(layout_named(planned, "h.9.y~2"), "[S(0)]");
    cr_assert_str_eq(planned.said, "");
    arena_free(planned.arena);
}

static Planned plan_within(int64_t bytes, const char *pins) {
    return try_planning("mesh: {dp: 8}\ndims: {B: 65536, D: 1024}\nhardware: {memory: %" PRId64
                        "}\n"
                        "overlap: false\nrecompute: none\n"
                        "backward: {loss: loss, optimizer_bytes: 64}\n" TRAINED_MLP
                        "layouts:\n  x: S(0)\n  param **: auto\n%s",
                        bytes, 12, pins);
}

Test(search, makes_only_as_many_layers_leaner_as_must_be) {
    Planned quickest = plan_within(INT64_C(1) << 40, "");
    int64_t limit = quickest.plan->totals.peak_bytes - 1500000000;
    Planned mixed = plan_within(limit, "");
    cr_assert_str_eq(layout_named(quickest, "h.0.up"), "[R]");
    cr_assert_str_eq(layout_named(mixed, "h.0.up"), "[S(0)]");
    cr_assert_str_eq(layout_named(mixed, "h.11.up"), "[R]");
    int64_t one_saving = INT64_C(4) * 1024 * 1024 * (4 + 4 + 64) / 8 * 7;
    cr_assert_leq(mixed.plan->totals.peak_bytes, limit);
    cr_assert_gt(mixed.plan->totals.peak_bytes, limit - one_saving);

    // More pins leave less freedom.
    Planned pinned = plan_within(limit, "  h.{0..6}.up: R\n  h.{0..6}.down: R\n");
    cr_assert_leq(mixed.plan->totals.seconds, pinned.plan->totals.seconds * 1.002);
    arena_free(quickest.arena);
    arena_free(mixed.arena);
    arena_free(pinned.arena);
}

Test(search, meets_the_lowest_peak_that_it_reports) {
    int compared = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        Arena *arena = arena_new();
        PlanRecipe recipe = {.most_ops = 6, .most_axes = 2, .scale = 8, .backward = seed % 2};
        const char *text = random_plan(arena, &(Random){seed}, recipe);
        Planned refused = try_planning("hardware: {memory: 1}\n%s", text);
        const char *lowest = strstr(refused.said, "the lowest peak reached is ");
        char *unit = NULL;
        long bytes = lowest ? strtol(lowest + strlen("the lowest peak reached is "), &unit, 10) : 0;
        if (unit && strncmp(unit, " bytes", 6) == 0) {
            Planned planned = try_planning("hardware: {memory: %ld}\n%s", bytes, text);
            cr_assert(planned.plan, "%s%s", text, planned.said);
            compared++;
            arena_free(planned.arena);
        }
        arena_free(refused.arena);
        arena_free(arena);
    }
    cr_assert_geq(compared, 30);
}

Test(search, offers_the_next_best_layout_unless_pinned) {
    Planned planned =
        try_planning("mesh: {a: 4}\ninputs: {x: [64, 64]}\nops: [h = exp(x), y = h + h]\n"
                     "outputs: [y]\nlayouts: {x: S(0), y: S(0)}\n");
    Alternative other;
    cr_assert(plan_next_best(planned.plan, tensor_named(planned.plan->job, "h"), &other));
    cr_assert_str_eq(layout_text(planned.arena, other.layout), "[R]");
    cr_assert_gt(other.totals.seconds, planned.plan->totals.seconds);
    cr_assert_not(plan_next_best(planned.plan, tensor_named(planned.plan->job, "y"), &other));
    arena_free(planned.arena);
}

// Exhaustive search ties nothing, so the repeated modules among the extras put ties to the test.
Test(search, matches_exhaustive_search_on_small_graphs) {
    int compared = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        Arena *arena = arena_new();
        PlanRecipe recipe = {.most_ops = 5,
                             .most_axes = 2,
                             .scale = 128,
                             .backward = seed % 4 == 0,
                             .extras = seed % 4 == 1};
        const char *text = random_plan(arena, &(Random){seed}, recipe);
        Comparison comparison;
        if (compare_with_exhaustive(load_plan(arena, text), 5e4, &comparison)) {
            cr_assert_leq(comparison.found, comparison.optimum * (recipe.extras ? 1.006 : 1.0001),
                          "%s", text);
            compared++;
        }
        arena_free(arena);
    }
    cr_assert_geq(compared, 60);
}

Test(search, finds_a_maximum_for_its_gradient_though_a_pin_rounded_it) {
    static const char *const calls[] = {"amax(sin(w), 1)", "amin(sin(w), 1)",
                                        "norm(sin(w), inf, 1)",
                                        "scatter_reduce(sin(w), 1, i, cos(w), 'amax')"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        Planned planned =
            try_planning("mesh: {a: 3}\ninputs: {i: {shape: [60, 4], dtype: i64, range: [0, 4]}}\n"
                         "params: {w: [60, 4]}\nops:\n  - top = %s\n  - loss = sum(sin(top))\n"
                         "outputs: [loss]\nbackward: loss\nlayouts: {w: S(0), top: P(avg)}\n",
                         calls[i]);
        assert_verifies(planned);
        arena_free(planned.arena);
    }
}
