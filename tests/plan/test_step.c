// Whole training steps: micro-batches, the optimizer, recomputation, buckets and overlap.
#include "plan/planned.h"
#include "support/fixture.h"
#include "support/load.h"
#include "support/scratch.h"

#include <string.h>

ARENA_SUITE(step);

// Four layers of two [64, 64] parameters, of 8,192 bytes each.
static const char MODEL[] = "dtype: bf16\n"
                            "modules:\n"
                            "  block:\n"
                            "    inputs: [x]\n"
                            "    params: {up: [64, 64], down: [64, 64]}\n"
                            "    ops:\n"
                            "      - wide = linear(x, up)\n"
                            "      - h = dropout(gelu(wide), 0.5, training=true)\n"
                            "      - y = x + linear(h, down)\n"
                            "    outputs: [y]\n"
                            "inputs: {x: [ROWS, 64]}\n"
                            "ops: ['layers = block(x, repeat=4)', 'loss = mean(square(layers))']\n"
                            "outputs: [loss]\n"
                            "backward: loss\n";

enum { PARAM_BYTES = 8 * 8192, LAYER_FLOPS = 2 * 2 * 128 * 64 * 64 };

// Each rank gets 128 rows, and computing is slow enough to be worth splitting.
static Planned on_four_ranks(const char *keys, const char *pins, const char *hardware) {
    Planned planned =
        try_planning("%smesh: {dp: 4}\ndims: {ROWS: 512}\n%s\nlayouts: {x: S(0), %s}\n"
                     "hardware: {flops: 1e9, bandwidth: 1e8, %s}\n",
                     MODEL, keys, pins, hardware);
    cr_assert(planned.plan, "%s", planned.said);
    return planned;
}

static Totals totals_with(const char *keys, const char *pins) {
    Planned planned = on_four_ranks(keys, pins, "");
    Totals totals = planned.plan->totals;
    arena_free(planned.arena);
    return totals;
}

static const Step *step_named(Planned planned, const char *id) {
    EACH (step, planned.plan->steps)
        if (!strcmp((*step)->id, id))
            return *step;
    return NULL;
}

// In units of one gather or reduce-scatter of all the parameters, without the loss's all-reduce.
static int64_t passes_over(Totals totals) {
    return totals.comm_bytes / (PARAM_BYTES * 3 / 4);
}

Test(step, each_kind_of_zero_moves_and_holds_what_it_should) {
    static const struct {
        const char *keys, *pins;
        int passes, parameters, optimizer;
    } kinds[] = {
        {"optimizer: adamw", "", 2, PARAM_BYTES, 6 * PARAM_BYTES},
        {"optimizer: {kind: adamw, shard: dp}", "", 2, PARAM_BYTES, 6 * PARAM_BYTES / 4},
        {"optimizer: adamw", "param **.grad: S(0)", 5 + 1, PARAM_BYTES, 6 * PARAM_BYTES / 4},
        {"optimizer: {kind: adamw, dtype: bf16}\nregather: false", "param **: S(0)", 2,
         PARAM_BYTES / 4, 2 * PARAM_BYTES / 4},
        // The first layer's `up` is not needed again.
        {"optimizer: sgd", "param **: S(0)", 5 * 3 - 1, PARAM_BYTES / 4, 2 * PARAM_BYTES / 4},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        Totals totals =
            totals_with(arena_format(arena, "microbatches: 5\n%s", kinds[i].keys), kinds[i].pins);
        cr_expect_eq(passes_over(totals), kinds[i].passes, "kind %zu: %ld", i,
                     (long)passes_over(totals));
        cr_expect_eq(totals.memory[MEMORY_PARAMETERS], kinds[i].parameters, "kind %zu", i);
        cr_expect_eq(totals.memory[MEMORY_OPTIMIZER], kinds[i].optimizer + 8, "kind %zu", i);
        int64_t sum = 0;
        for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
            sum += totals.memory[kind];
        cr_expect_eq(sum, totals.peak_bytes);
    }
}

Test(step, lists_a_microbatch_once_and_counts_it_each_time) {
    Planned few = on_four_ranks("microbatches: 2", "", ""),
            many = on_four_ranks("microbatches: 1000", "", "");
    cr_expect_eq(many.plan->steps.count, few.plan->steps.count);
    cr_expect_eq(many.plan->totals.matmul_flops, 500 * few.plan->totals.matmul_flops);
    cr_expect_eq(many.plan->totals.comm_bytes, few.plan->totals.comm_bytes);
    arena_free(few.arena);
    arena_free(many.arena);
}

Test(step, recomputes_what_a_pattern_names_and_the_backward_pass_needs) {
    Totals none = totals_with("", "");
    Planned layers = on_four_ranks("recompute: [layers.*]", "", "");
    cr_expect_eq(layers.plan->totals.matmul_flops, none.matmul_flops + 4 * LAYER_FLOPS / 2);
    cr_expect_lt(layers.plan->totals.peak_bytes, none.peak_bytes);
    cr_expect_null(step_named(layers, "layers.1.y:recompute"));
    Planned tensor = on_four_ranks("recompute: [layers.2.h]", "", "");
    cr_expect_eq(tensor.plan->totals.matmul_flops, none.matmul_flops);
    cr_expect(step_named(tensor, "layers.2.h:recompute") &&
              step_named(tensor, "layers.2.h~1:recompute"));
    cr_expect_null(step_named(tensor, "layers.1.h:recompute"));
    arena_free(layers.arena);
    arena_free(tensor.arena);
}

Test(step, a_recomputed_layer_gathers_its_parameters_once_for_both) {
    // But for the first layer's `up`, which only the rerun needs.
    cr_expect_eq(totals_with("recompute: [layers.*]", "param **: S(0)").comm_bytes,
                 totals_with("", "param **: S(0)").comm_bytes + 8192 * 3 / 4);
}

Test(step, meets_a_limit_by_recomputing_the_cheap_ops_first) {
    Totals free = totals_with("", "");
    const char *limit = arena_format(arena, "memory: %ld", (long)free.peak_bytes - 20000);
    Planned planned = on_four_ranks("", "", limit);
    cr_expect_eq(planned.plan->totals.matmul_flops, free.matmul_flops);
    cr_expect_not_null(step_named(planned, "layers.0.h:recompute"));
    assert_verifies(planned);
    arena_free(planned.arena);

    planned = try_planning("%smesh: {}\ndims: {ROWS: 128}\nrecompute: none\nhardware: {%s}\n",
                           MODEL, limit);
    assert_contains(planned.said, "no plan found fits");
    arena_free(planned.arena);
}

Test(step, gathers_a_layer_as_one_while_the_layer_before_runs) {
    Planned planned = on_four_ranks("", "param **: S(0)", "");
    const Step *up = step_named(planned, "layers.2.up:all_gather"),
               *down = step_named(planned, "layers.2.down:all_gather");
    cr_expect(!up->joins && down->joins && down->index == up->index + 1);
    cr_expect_eq(down->index + 1, step_named(planned, "layers.1.wide")->index);
    cr_expect_geq(down->index + (size_t)down->lag, step_named(planned, "layers.1.y")->index);

    const Step *reduction = step_named(planned, "layers.2.up.grad:reduce_scatter");
    cr_expect(reduction->joins);
    cr_expect_geq(reduction->index + (size_t)reduction->lag,
                  step_named(planned, "layers.1.up.grad")->index);

    Totals blocking = totals_with("overlap: false", "param **: S(0)");
    cr_expect_lt(planned.plan->totals.seconds, blocking.seconds);
    cr_expect_gt(planned.plan->totals.peak_bytes, blocking.peak_bytes);
    arena_free(planned.arena);
}

Test(step, hides_tensor_parallel_moves_behind_the_backward_products) {
    Planned planned = try_planning(
        "mesh: {tp: 4}\ninputs: {x: [512, 64]}\nparams: {g: [64], a: [1024, 64], b: [1024, 64]}\n"
        "ops: ['n = x * g', 'y = linear(n, a) * linear(n, b)', 'loss = sum(y)']\n"
        "outputs: [loss]\nbackward: loss\nrecompute: [n]\nhardware: {flops: 1e9, bandwidth: 1e8}\n"
        "layouts: {x: S(0), n: S(0), n.grad: S(0), a: S(0), b: S(0), y: S(1)}\n");
    cr_assert(planned.plan, "%s", planned.said);
    static const char *const moves[] = {"n:all_gather.2", "n.grad:reduce_scatter"};
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        const Step *move = step_named(planned, moves[i]);
        cr_assert(move, "%s", moves[i]);
        int64_t flops = 0;
        for (int behind = 1; behind <= move->lag; behind++)
            flops += planned.plan->steps.at[move->index + (size_t)behind]->matmul_flops;
        cr_expect_gt(flops, 0, "%s", moves[i]);
    }
    assert_verifies(planned);
    arena_free(planned.arena);
}

Test(step, widening_a_gradient_takes_no_time) {
    Planned planned =
        try_planning("dtype: bf16\ninputs: {x: [8, 8]}\nparams: {w: [8, 8]}\noutputs: [loss]\n"
                     "ops: [\"wide = to(x @ w, 'f32')\", 'loss = sum(wide)']\n"
                     "backward: {loss: loss, dtype: f32}\n");
    cr_expect_gt(step_named(planned, "wide")->seconds, 0);
    cr_expect_eq(step_named(planned, "w.grad")->seconds, 0);
    arena_free(planned.arena);
}

Test(step, only_the_ranks_of_one_stage_wait_for_their_slowest) {
    static const struct {
        const char *keys;
        double slowdown;
    } cases[] = {{"", 1.3}, {"pipeline: pp", 1.1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double seconds[2];
        for (int tenths = 0; tenths < 2; tenths++) {
            Planned planned = try_planning(
                "%smesh: {pp: 4, dp: 2}\ndims: {ROWS: 512}\nlayouts: {x: [R, S(0)], '**.wide': "
                "[R, S(0)]}\nhardware: {straggle: 0.%d}\n%s\n",
                MODEL, tenths, cases[i].keys);
            cr_assert(planned.plan, "%s", planned.said);
            seconds[tenths] = step_named(planned, "layers.1.wide")->seconds;
            arena_free(planned.arena);
        }
        cr_expect_float_eq(seconds[1] / seconds[0], cases[i].slowdown, 1e-6);
    }
}

Test(step, gives_up_overlap_where_nothing_else_fits) {
    Totals blocking = totals_with("overlap: false\nrecompute: none", "param **: S(0)");
    Planned planned = on_four_ranks("recompute: none", "param **: S(0)",
                                    arena_format(arena, "memory: %ld", (long)blocking.peak_bytes));
    cr_expect_leq(planned.plan->totals.peak_bytes, blocking.peak_bytes);
    arena_free(planned.arena);
}

Test(step, passes_state_and_totals_from_one_microbatch_to_the_next) {
    Planned planned = try_planning(
        "mesh: {dp: 2}\ninputs: {x: [4, 3]}\nstate: {seen: [4, 3]}\nmicrobatches: 3\n"
        "ops: [next = seen + x, y = next * seen, all = accumulate(sum(y)), usual = average(y)]\n"
        "updates: {seen: next}\noutputs: [next, y, all, usual]\nlayouts: {x: S(0), seen: S(0)}\n");
    assert_verifies(planned);
    cr_expect_eq(step_named(planned, "all:all_reduce")->cadence, SG_LAST);
    arena_free(planned.arena);
}

Test(step, adds_up_a_narrow_tensor_in_f32) {
    const Job *job = load_plan(arena, "dtype: bf16\ninputs: {x: [2]}\nmicrobatches: 1024\n"
                                      "ops: [all = accumulate(x)]\noutputs: [all]\n");
    cr_expect_eq(job->graph->outputs.at[0].tensor->dtype, SG_F32);
}

Test(step, clips_the_gradient_of_a_scalar_or_complex_parameter) {
    static const char *const types[] = {"bf16", "c64"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        Planned planned = try_planning(
            "params: {w: {shape: [], dtype: %s}}\nops: [loss = abs(w)]\nbackward: loss\n"
            "outputs: [loss, optimizer.grad_norm]\noptimizer: {kind: own, clip: 1, dtype: bf16}\n"
            "modules: {own: {inputs: [p, g], ops: [n = p - g], outputs: [n]}}\n",
            types[i]);
        assert_verifies(planned);
        arena_free(planned.arena);
    }
}

Test(step, refuses_what_makes_no_sense) {
    static const Refusal refusals[] = {
        {"optimizer: adam", {"unknown optimizer `adam`", "did you mean `adamw`"}},
        {"optimizer: {lr: 1}", {"needs one `kind`"}},
        {"optimizer: {kind: adamw, momentum: 0.9}", {"adamw takes no `momentum`"}},
        {"optimizer: {kind: adamw, beta: 0.9}", {"`betas`"}},
        {"optimizer: {kind: adamw, betas: [0.9, 1]}", {"less than 1"}},
        {"optimizer: {kind: sgd, lr: -1}", {"`lr` must be at least 0"}},
        {"optimizer: {kind: sgd, nesterov: true}", {"needs a `momentum`"}},
        {"optimizer: {kind: sgd, lr: x}", {"floating-point scalar"}},
        {"optimizer: {kind: sgd, lr: rows}", {"did you mean `ROWS`"}},
        {"optimizer: {kind: sgd, shard: [tp]}", {"`tp`"}},
        {"optimizer: {kind: sgd, dtype: i32}", {"cannot keep its state in i32"}},
        {"optimizer: block", {"too many arguments for block(x)"}},
        {"microbatches: 0", {"at least 1"}},
        {"microbatches: 10 / 4", {"whole number"}},
        {"microbatches: 100000", {"over the limit"}},
        {"recompute: [layers.*.hh]", {"layers.*.hh", "list of patterns"}},
        {"recompute: [layers.0.up]", {"module instance or computed tensor"}},
    };
    assert_plans_refused(arena_format(arena, "%smesh: {dp: 2}\ndims: {ROWS: 4}\n", MODEL), refusals,
                         COUNT_OF(refusals));
    static const Refusal others[] = {
        {"ops: [y = x * w]\noptimizer: adamw", {"no parameter with a gradient", "backward: loss"}},
        {"ops: [y = accumulate(x) * w]", {"can only be an output"}},
        {"ops: [y = sum(x * w)]\nbackward: y\noptimizer: own\nmodules: {own: {inputs: [p, g], ops: "
         "['n = own(p, g)'], outputs: [n]}}",
         {"calls itself"}},
        {"ops: [y = sum(x * w)]\nbackward: y\noptimizer: own\nmodules: {own: {inputs: [p, g], ops: "
         "[n = sum(g)], outputs: [n]}}",
         {"the next value of `w`"}},
    };
    assert_plans_refused("inputs: {x: [2]}\nparams: {w: [2]}\noutputs: [y]\n", others,
                         COUNT_OF(others));
}
