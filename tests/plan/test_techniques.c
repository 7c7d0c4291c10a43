// Ops that read across a split dimension, through whole plans with their backward passes.
#include "lower/lower.h"
#include "plan/planned.h"
#include "shardgen/context.h"
#include "shardgen/threads.h"
#include "support/load.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

// Only bytes on the network cost anything, so that even tiny tensors are worth a technique.
#define SLOW_NETWORK "hardware: {bandwidth: 1, latency: 0%s}\n"

#define ROWS "inputs: {x: [1, 1, %s, 1]}\nparams: {w: [1, 1, 3, 1]}\n"
#define TRAINED "  - loss = sum(y * y)\noutputs: [y]\nbackward: {loss: loss, wrt: [%s]}\n"

// Of the moves that do not reduce a weight's gradient or the loss.
static int64_t traffic_of(Planned planned) {
    int64_t bytes = 0;
    cr_assert_not_null(planned.plan, "%s", planned.said);
    EACH (step, planned.plan->steps)
        if ((*step)->move && strncmp((*step)->id, "loss", 4) != 0)
            bytes += (*step)->move->bytes;
    return bytes;
}

static Planned plan_on_rows(const char *call, const char *length, const char *cut,
                            const char *more) {
    return try_planning("mesh: {p: 4}\ndims: {N: %s}\n" ROWS
                        "ops:\n  - y = %s\n" TRAINED SLOW_NETWORK
                        "layouts: {\"[xy]\": [\"%s\"]}\n%s",
                        length, "N", call, "x", "", cut, more);
}

Test(techniques, a_long_interpolation_needs_only_a_halo) {
    static const struct {
        const char *call;
        int64_t most; // elements
    } cases[] = {{"interpolate(x, scale_factor=[2, 1])", 0},
                 {"interpolate(x, scale_factor=[2, 1], mode='bilinear')", 4},
                 {"interpolate(x, scale_factor=[1.7, 1], mode='bicubic')", 32}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Planned planned = plan_on_rows(cases[i].call, "2000004", "S(2)", "");
        cr_expect_leq(traffic_of(planned), 4 * cases[i].most, "%s", cases[i].call);
        arena_free(planned.arena);
    }
}

Test(techniques, traffic_does_not_grow_with_the_tensor) {
    static const struct {
        const char *call;
        int64_t elements; // that the busiest rank moves, in both passes
    } cases[] = {
        {"conv2d(x, w, padding=[1, 0])", 4},
        {"conv2d(x, w, stride=2, padding=[1, 0])", 2},
        {"conv_transpose2d(x, w, padding=[1, 0])", 4},
        {"max_pool2d(x, [3, 1], 2, [1, 0])", 2},
        {"avg_pool2d(x, [2, 1])", 0},
        {"interpolate(x, scale_factor=2)", 0},
        {"interpolate(x, scale_factor=2, mode='bilinear')", 4},
        {"roll(x, -1, 2)", 2},
        {"slice(x, 2, 1)", 2},
        {"slice(x, 2, 0, N, 2)", 0},
        {"pad(x, [0, 0, 1, -1], 'replicate')", 2},
        {"cumsum(x, 2)", 6},
        {"logcumsumexp(x, 2)", 9},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Planned even = plan_on_rows(cases[i].call, "64", "S(2)", "");
        Planned empty = plan_on_rows(cases[i].call, "5", "S(2)", "");
        Planned zigzag = plan_on_rows(cases[i].call, "37", "S(2, zigzag=true)", "");
        Planned without = plan_on_rows(cases[i].call, "64", "S(2)", "techniques: false\n");
        cr_expect_eq(traffic_of(even), 4 * cases[i].elements, "%s moves %d bytes", cases[i].call,
                     (int)traffic_of(even));
        cr_expect(!cases[i].elements || traffic_of(without) > 4 * traffic_of(even), "%s",
                  cases[i].call);
        EACH (step, without.plan->steps)
            cr_expect(!(*step)->adjustments, "%s", cases[i].call);
        const Planned all[] = {even, empty, zigzag, without};
        for (size_t each = 0; each < COUNT_OF(all); each++) {
            assert_verifies(all[each]);
            arena_free(all[each].arena);
        }
    }
}

Test(techniques, halos_and_scans_follow_a_run_time_size) {
    Planned planned = plan_on_rows("cumsum(roll(conv2d(x, w, padding=[1, 0]), 2, 2), 2)",
                                   "{max: 64}", "S(2)", "");
    cr_expect_eq(traffic_of(planned) / 4, 4 + 4 + 6);
    assert_verifies(planned);
    arena_free(planned.arena);
}

Test(techniques, a_halo_spans_two_axes_and_takes_in_the_corners) {
    Planned planned =
        try_planning("mesh: {a: 3, b: 3}\ninputs: {x: [1, 1, 12, 12]}\nops:\n  - y = avg_pool2d(x, "
                     "3, 1, 1)\n" TRAINED SLOW_NETWORK "layouts: {\"[xy]\": [S(2), S(3)]}\n",
                     "x", "");
    cr_expect_eq(traffic_of(planned) / 4, 20 + 20);
    assert_verifies(planned);
    arena_free(planned.arena);
}

Test(techniques, a_fused_dimension_is_sliced_where_it_lies) {
    static const char *const cases[][2] = {
        {"slice(x, 2, 0, 8) * slice(x, 2, 8, 16) + narrow(x, 2, 16, 8)", "SS(2,3)"},
        {"slice(x, 2, 4, 14) * slice(x, 2, 14) + sum(slice(x, 2, 0, 4)) * 0",
         "S(2, parts=(4,10,10))"},
        {"slice(x, 2, 8)", "SS(2,3)"},
        {"slice(x, 2, 0, N, 2) * slice(x, 2, 1, N, 2)", "S(2)"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Planned planned = try_planning(
            "mesh: {p: 4}\ndims: {N: 24}\ninputs: {x: [1, 1, N]}\nops:\n  - y = %s\n" TRAINED
                SLOW_NETWORK "layouts: {x: [\"%s\"]}\n",
            cases[i][0], "x", "", cases[i][1]);
        cr_assert(planned.plan, "%s", planned.said);
        EACH (step, planned.plan->steps)
            cr_expect(!step_is_collective(*step) || (*step)->outputs[0]->layout->local_numel == 1,
                      "%s: %s", cases[i][0], collectives_of(planned));
        assert_verifies(planned);
        arena_free(planned.arena);
    }
}

Test(techniques, ranks_share_out_the_parts_of_which_they_have_copies) {
    Planned planned = try_planning(
        "mesh: {p: 4}\nhardware: {flops: 1e3}\ninputs: {x: [4, 3], w: [24, 3]}\noutputs: [y]\n"
        "ops:\n  - h = linear(x, w)\n"
        "  - y = sum(sin(slice(h, 1, 0, 16))) + sum(sin(slice(h, 1, 16, 20) * slice(h, 1, 20)))\n"
        "layouts: {w: [\"S(0, parts=(16,4,4), copies=(1,2,2))\"]}\n");
    cr_assert_str_eq(collectives_of(planned), "y:all_reduce");
    assert_verifies(planned);
}

Test(techniques, halos_change_the_length_of_unequal_shards) {
    static const char *const calls[] = {"conv2d(x, w)",
                                        "conv2d(x, w, stride=2, padding=[1, 0])",
                                        "conv_transpose2d(x, w, stride=[2, 1])",
                                        "max_pool2d(x, [3, 1], 3, [1, 0])",
                                        "interpolate(x, scale_factor=[1.5, 1], mode='bilinear')",
                                        "slice(x, 2, 1)",
                                        "pad(x, [0, 0, 2, 1], 'reflect')",
                                        "pad(slice(x, 2, 1), [0, 0, 0, 1])"};
    static const char *const sizes[] = {"240,120,60,60", "0,477,2,1", "101,0,379,0"};
    for (size_t i = 0; i < COUNT_OF(calls) * COUNT_OF(sizes); i++) {
        const char *call = calls[i / COUNT_OF(sizes)];
        Planned planned =
            try_planning("mesh: {p: 4}\n" ROWS "ops:\n  - y = %s\n" TRAINED SLOW_NETWORK
                         "layouts: {x: [\"S(2, sizes=(%s))\"]}\n",
                         "480", call, "x", "", sizes[i % COUNT_OF(sizes)]);
        cr_expect_leq(traffic_of(planned), 64, "%s moves %d bytes", call, (int)traffic_of(planned));
        assert_verifies(planned);
        arena_free(planned.arena);
    }
}

Test(techniques, a_mask_is_gathered_before_it_is_expanded) {
    Planned planned = try_planning(
        "mesh: {p: 4}\ninputs: {x: [2, 16, 8], s: [32, 8], m: {shape: [2, 16], dtype: bool}}\n"
        "ops:\n  - y = masked_scatter(x, to(expand_as(unsqueeze(m, -1), x), 'bool'), s)\n"
        "outputs: [y]\n" SLOW_NETWORK "layouts: {\"[xym]\": S(1)}\n",
        "");
    cr_assert_eq(traffic_of(planned), 24);
    assert_verifies(planned);
}

static int ask_for_results(const sg_transport *transport, void *plan) {
    sg_context *context = sg_create(plan, &(sg_options){.transport = transport}, NULL);
    const sg_plan *tables = plan;
    bool ok = !sg_allocate(context),
         is_view = tables->steps[tables->step_count - 1].op->kind == SG_VIEW;
    for (int asked = 2; asked; asked--) {
        sg_begin(context);
        for (int i = 0; i < asked; i++)
            while (sg_next(context, sg_find_tensor(plan, i ? "i" : "v"), SG_ADJUST_ALL))
                continue;
        ok &= sg_end(context) == (asked == 2 || is_view ? SG_OK : SG_ERROR_SKIPPED);
    }
    sg_destroy(context);
    return !ok;
}

Test(techniques, model_code_asks_for_each_result_that_is_a_step) {
    static const char *const calls[] = {"topk(x, 2)", "kthvalue(x, 2)", "cummax(x, 0)"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        Planned planned = try_planning("mesh: {p: 2}\ninputs: {x: [64]}\nops: ['v, i = %s']\n"
                                       "outputs: [v, i]\n" SLOW_NETWORK "layouts: {x: S(0)}\n",
                                       calls[i], "");
        cr_assert(planned.plan, "%s", planned.said);
        cr_expect_eq(
            sg_threads_run(2, ask_for_results, &lower_plan(planned.arena, planned.plan)->plan), 0,
            "%s", calls[i]);
    }
}

Test(techniques, a_pin_cannot_have_a_halo) {
    Arena *arena = arena_new();
    assert_contains(load_error(arena, "mesh: {p: 2}\ninputs: {x: [8]}\noutputs: [x]\n"
                                      "layouts: {x: [\"S(0, halo=(-1,1))\"]}\n"),
                    "only the planner");
    arena_free(arena);
}

static Planned plan_attention(int ranks, const char *length, const char *arguments, const char *cut,
                              const char *limit) {
    return try_planning(
        "mesh: {p: %d}\ndims: {T: %s}\ninputs: {q: [1, T, 1], k: [1, T, 1], v: [1, T, 1]}\nops:\n"
        "  - j = arange(T)\n  - i = unsqueeze(j, 1)\n"
        "  - y = scaled_dot_product_attention(q, k, v, %s)\n" TRAINED SLOW_NETWORK
        "layouts: {\"[qkvy]\": [\"%s\"]}\n",
        ranks, length, arguments, "q, k, v", limit, cut);
}

Test(techniques, a_band_is_found_only_where_the_mask_has_one) {
    static const struct {
        const char *mask, *keys;
    } cases[] = {
        {"triu(tril(ones([T, T], dtype='bool'), 1), -2)", "[S(1, halo=(-2,1))]"},
        {"logical_and(gt(j, i - 3), le(j, i))", "[S(1, halo=(-2,0))]"},
        {"unsqueeze(bitwise_and(ge(i, j), lt(i - j, 2)), 0)", "[S(1, halo=(-1,0))]"},
        {"le(abs(i - j), 2)", "[S(1, halo=(-2,2))]"},
        {"eq(i, j), band=[0, 0]", "[S(1, halo=(0,0))]"},
        {"logical_not(logical_or(gt(j, i), ge(i - j, 3)))", "[S(1, halo=(-2,0))]"},
        {"where(le(abs(i - j), 1), 0.0, -inf)", "[S(1, halo=(-1,1))]"},
        {"masked_fill(zeros([T, T]), gt(abs(i - j), 1), -inf)", "[S(1, halo=(-1,1))]"},
        {"where(bitwise_or(triu(ones([T, T], dtype='bool'), 1), tril(ones([T, T], dtype='bool'), "
         "-3)), -inf, 0.0)",
         "[S(1, halo=(-2,0))]"},
        {"logical_not(logical_or(triu(eq(j, i), 1), tril(eq(j, i), -3)))", NULL},
        {"where(le(abs(i - j), 1), 0.0, -1.0)", NULL},
        {"masked_fill(zeros([T, T]), le(abs(i - j), 1), -inf)", NULL},
        {"le(abs(index(j + 1, [i]) - j), 2)", "[S(1, halo=(-1,3))]"},
        {"le(abs(index(j, [i - 3]) - j), 2)", NULL},
        {"logical_or(le(abs(i - j), 2), eq(j, 0))", NULL},
        {"ge(abs(i - j), 2)", NULL},
        {"le(abs(i + j), 2)", NULL},
        {"le(abs(i - j), j)", NULL},
        {"t(logical_and(gt(j, i - 3), le(j, i)))", NULL},
        {"expand(triu(tril(ones([1, T], dtype='bool'), 1), -2), [T, T])", NULL},
        {"triu(tril(ones([T, T]), 1), -2)", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Planned planned = plan_attention(3, "20", cases[i].mask, "S(1)", "");
        const char *keys = NULL;
        cr_assert_not_null(planned.plan, "%s", planned.said);
        EACH (step, planned.plan->steps)
            if ((*step)->adjustments & SG_ADJUST_HALO && !keys)
                keys = layout_text(planned.arena, (*step)->inputs[1]->layout);
        cr_expect_str_eq(keys ? keys : "", cases[i].keys ? cases[i].keys : "", "%s: %s",
                         cases[i].mask, keys);
        assert_verifies(planned);
        arena_free(planned.arena);
    }
}

Test(techniques, a_cache_that_is_split_by_position_stays_where_it_is) {
    Planned planned = try_planning(
        "mesh: {p: 4}\ndtype: bf16\ninputs: {q: [4, 1, 8], seen: {shape: [1, 5], dtype: bool}}\n"
        "state: {k: [1, 5, 8], v: [1, 5, 8]}\noutputs: [y]\nlayouts: {\"[kv]\": [S(1)], y: R}\n"
        "ops: ['y = scaled_dot_product_attention(q, k, v, seen, enable_gqa=true)']\n");
    cr_expect_eq(traffic_of(planned), (4 * 8 * 2 + 2 * 4 * 4) * 3 / 2);
    assert_verifies(planned);
    arena_free(planned.arena);
}

// With 4096 positions on each rank, gathering the keys and values of 16 ranks would take 512 KiB.
Test(techniques, a_ring_needs_the_same_memory_for_any_length) {
    for (int ranks = 16; ranks <= 32; ranks *= 2) {
        Planned planned = plan_attention(ranks, "4096 * p", "is_causal=true", "S(1, zigzag=true)",
                                         ", memory: 400 KiB");
        cr_assert_not_null(planned.plan, "%s", planned.said);
        cr_expect(!strstr(collectives_of(planned), "all_gather"));
        EACH (step, planned.plan->steps)
            if ((*step)->phase == PHASE_FORWARD && (*step)->move && (*step)->move->to->shifted)
                cr_expect_gt((*step)->lag, 0, "%s overlaps no block", (*step)->id);
        arena_free(planned.arena);
    }
}

static double block_flops(const char *cut) {
    Planned planned = plan_attention(16, "4096 * p", "is_causal=true", cut, ", memory: 400 KiB");
    double flops = 0;
    cr_assert_not_null(planned.plan, "%s", planned.said);
    EACH (step, planned.plan->steps)
        flops += (*step)->op && (*step)->op->within ? (*step)->work.flops : 0;
    arena_free(planned.arena);
    return flops;
}

Test(techniques, zigzag_shards_balance_a_causal_ring) {
    cr_expect_float_eq(block_flops("S(1)") / block_flops("S(1, zigzag=true)"), 31.0 / 16, 0.01);
}

Test(techniques, a_ring_is_right_at_any_run_time_size) {
    Planned planned =
        plan_attention(16, "{max: 500}", "is_causal=true", "S(1, zigzag=true)", ", memory: 8 KiB");
    cr_assert_not_null(planned.plan, "%s", planned.said);
    assert_contains(collectives_of(planned), "k:exchange");
    assert_verifies(planned);
    arena_free(planned.arena);
}
