// Arithmetic on run-time sizes, from the plan to what kernels are told.
#include "lower/lower.h"
#include "plan/planned.h"
#include "shardgen/context.h"
#include "shardgen/query.h"
#include "shardgen/threads.h"
#include "support/load.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

#define CACHE_SIZES "dims: {T: {max: 12}, past: {min: 0, max: 11}, L: {is: past + T, max: 12}}\n"

static const char CACHE[] =
    "mesh: {tp: %d}\n" CACHE_SIZES "inputs: {x: [T, 3, 4]}\n"
    "state: {cache: [3, 12, 4]}\n"
    "modules:\n"
    "  turn: {inputs: [x], rule: 't! h e -> t! h e', outputs: [y],\n"
    "         ops: ['y = x * cos(reshape(arange(FROM, FROM + T), [T, 1, 1]))']}\n"
    "ops:\n"
    "  - turned = turn(x, FROM=past)\n"
    "  - q = transpose(turned, 0, 1)\n"
    "  - written = slice_scatter(cache, q, 1, past, L)\n"
    "  - keys = slice(written, 1, 0, L)\n"
    "  - mask = tril(ones([T, L], dtype='bool'), past)\n"
    "  - y = scaled_dot_product_attention(q, keys, keys, mask)\n"
    "updates: {cache: written}\n"
    "outputs: [y]\n"
    "layouts: {cache: S(0)}\n";

Test(sizes, a_cache_is_written_and_read_in_place_at_any_position) {
    Planned planned = try_planning(CACHE, 2);
    cr_assert(planned.plan, "%s", planned.said);
    cr_expect_str_eq(collectives_of(planned), "");
    const Tensor *keys = map_find_name(&planned.plan->graph->names, "keys");
    cr_expect_str_eq(shape_text(planned.arena, keys->shape), "[3, 12, 4]");
    assert_verifies(planned);
}

static int note_arguments(const sg_call *call) {
    Text *text = call->user;
    for (const sg_arg *arg = call->args; arg < call->args + call->arg_count; arg++) {
        if (!arg->varies)
            continue;
        text_format(text, "%s=", arg->name);
        if (arg->kind == SG_ARG_INTS)
            text_int_list(text, arg->integers, (size_t)arg->count);
        else
            text_format(text, "%g", arg->real == (double)arg->integer ? arg->real : -1);
        text_char(text, ' ');
    }
    return 0;
}

Test(sizes, kernels_get_the_values_that_are_bound) {
    enum { T, PAST, L };
    Planned planned = try_planning(CACHE, 1);
    const sg_plan *plan = &lower_plan(planned.arena, planned.plan)->plan;
    Text seen = {.arena = planned.arena};
    sg_kernel kernel = {NULL, note_arguments, SG_ADJUST_ALL};
    sg_context *context =
        sg_create(plan, &(sg_options){.kernels = &kernel, .kernel_count = 1, .user = &seen}, NULL);
    cr_assert_not(sg_allocate(context));
    cr_expect_eq(sg_run(context), SG_ERROR_USAGE);
    assert_contains(sg_message(context),
                    "L, which is T + past, cannot be 23: it goes from 1 to 12");
    cr_expect_eq(sg_bind(context, T, 0), SG_ERROR_USAGE);
    cr_expect_eq(sg_bind(context, L, 5), SG_ERROR_USAGE);
    cr_assert_not(sg_bind(context, T, 3) || sg_bind(context, PAST, 0) || sg_run(context));
    cr_expect_str_eq(seen.at, "FROM=0 T=3 start=0 end=3 end=3 size=[3, 3] diagonal=0 ");
    seen.count = 0;
    cr_assert_not(sg_bind(context, PAST, 11) || sg_bind(context, T, 1) || sg_run(context));
    cr_expect_str_eq(seen.at, "FROM=11 T=1 start=11 end=12 end=12 size=[1, 12] diagonal=11 ");
    cr_expect_eq(sg_view_of(context)->sizes[L], 12);
    sg_destroy(context);
}

Test(sizes, shapes_follow_the_arithmetic) {
    static const char *const cases[][2] = {
        {"slice(x, 1, 1)", "[B, T - 1, 6]"},
        {"slice(x, 1, 0, None, 2)", "[B, T / 2, 6]"},
        {"slice(x, 1, -9223372036854775807, 9223372036854775807)", "[B, T, 6]"},
        {"pad(x, [0, 0, 0, 8 - T])", "[B, 8, 6]"},
        {"cat([x, x, slice(x, 1, -1)], 1)", "[B, 2 * T + 1, 6]"},
        {"cat([x, zeros([B, 8 - T, 6])], 1)", "[B, 8, 6]"},
        {"flatten(slice(x, 1, 0, -1), 0, 1)", "[B * T - B, 6]"},
        {"reshape(x, [B, -1, 4])", "[B, 3 * T / 2, 4]"},
        {"reshape(x, [T, 6, B])", "[T, 6, B]"},
        {"flatten(x @ transpose(x, 1, 2), 1)", "[B, T * T]"},
        {"expand(sum(x, [0, 1]), [(T - 1) * (T - 2), 6])", "[T * T + 2 - 3 * T, 6]"},
        {"repeat(x, [T, 2, 1])", "[B * T, 2 * T, 6]"},
        {"conv1d(transpose(x, 1, 2), ones([6, 6, 3]), padding=2)", "[B, 6, T + 2]"},
        {"avg_pool1d(transpose(x, 1, 2), 2)", "[B, 6, T / 2]"},
        {"sum(x, 1) / T + arange(T, T + 6)", "[B, 6]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Planned planned = try_planning(
            "mesh: {a: 2, b: 3}\ndims: {B: {max: 3}, T: {max: 8, multiple_of: 2}}\n"
            "params: {x: [B, T, 6]}\nops:\n  - y = %s\n  - loss = sum(sin(y))\n"
            "backward: loss\noutputs: [y]\nlayouts: {x: [S(1), S(0)], y: [S(0), S(1)]}\n",
            cases[i][0]);
        cr_assert(planned.plan, "%s", planned.said);
        const Tensor *y = map_find_name(&planned.plan->graph->names, "y");
        cr_expect_str_eq(shape_spelling(planned.arena, y->shape), cases[i][1]);
        assert_verifies(planned);
    }
}

Test(sizes, what_holds_only_at_some_sizes_is_refused) {
    static const Refusal refusals[] = {
        {"ops: ['y = slice(x, 0, 0, 3)']", {"needs 3 <= T at every run-time size", "`min`"}},
        {"ops: ['y = slice(w, 0, past, past + T + 1)']", {"needs T + past + 1 <= 12", "is:"}},
        {"ops: ['y = slice(x, 0, 0, None, 2)']", {"run-time size `T`"}},
        {"ops: ['y = select(x, 0, past)']", {"needs past + 1 <= T"}},
        {"ops: ['y = zeros([T - 2])']", {"needs 0 <= T - 2"}},
        {"ops: ['y = pad(x, [-2, 0])']", {"cannot crop more than all T"}},
        {"ops: ['y, z = chunk(x, 2)']", {"run-time size `T`"}},
        {"ops: ['y = x + w']", {"T and 12"}},
        {"ops: ['y = arange(T) // past']", {"divide integers by zero"}},
        {"ops: ['y = x * (1 / T)']", {"T does not divide 1"}},
    };
    assert_plans_refused(CACHE_SIZES "inputs: {x: [T], w: [12]}\noutputs: [y]\n", refusals,
                         COUNT_OF(refusals));
}

#define RAGGED                                                                                     \
    "mesh: {dp: 2, tp: 2}\ndims: {T: {max: 8, per: dp}}\ninputs: {x: [dp, T, 4]}\n"                \
    "params: {w: [4, 4], at: [8, 4]}\n"

Test(sizes, ranks_with_their_own_lengths_exchange_nothing_that_follows_them) {
    // With so few tokens, it would be cheaper to move them than the weights and their gradients.
    Planned planned = try_planning(
        "mesh: {dp: 2, tp: 2}\ndims: {T: {max: 2, per: dp}, D: 64}\ninputs: {x: [dp, T, D]}\n"
        "params: {w: [D, D], at: [64, D]}\nops:\n  - y = linear(x + slice(at, 0, 0, T), w)\n"
        "  - loss = mean(square(softmax(y, 1)))\nbackward: loss\noptimizer: adamw\n"
        "outputs: [loss]\nhardware: {latency: 0}\nlayouts: {x: [S(0), R], w: [S(1), S(0)]}\n");
    cr_assert(planned.plan, "%s", planned.said);
    EACH (step, planned.plan->steps)
        cr_expect(!(*step)->move || !has_bit((*step)->move->axes, 0) ||
                      !shape_own_axes((*step)->move->from->shape),
                  "%s", (*step)->id);
    assert_verifies(planned);

    static const char *const refusals[][3] = {
        {"-x", "{x: [S(0), R], y: R}", "`y` cannot move along dp"},
        {"sum(x, 1)", "{x: R}", "`y` cannot be replicated along dp"},
        {"w / T", "{x: [S(0), R]}", "`y` cannot be replicated along dp"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        planned = try_planning(RAGGED "outputs: [y]\nops: ['y = %s']\nlayouts: %s", refusals[i][0],
                               refusals[i][1]);
        cr_expect_null(planned.plan);
        assert_contains(planned.said, refusals[i][2]);
    }
}

// As a sum: each element of the result is the number of elements that went into it.
static int count_elements(const sg_call *call) {
    for (int64_t i = 0; i < call->outputs->numel; i++)
        ((float *)call->outputs->data)[i] =
            (float)call->inputs->numel / (float)call->outputs->numel;
    return 0;
}

static int run_ragged(const sg_transport *transport, void *user) {
    sg_kernel kernel = {"sum", count_elements, SG_ADJUST_ALL};
    sg_context *context = sg_create(
        user, &(sg_options){.transport = transport, .kernels = &kernel, .kernel_count = 1}, NULL);
    int y = sg_find_tensor(user, "y"), dp = transport->rank / 2;
    bool ok = !sg_allocate(context) && !sg_bind(context, 0, dp ? 7 : 3) && !sg_run(context);
    const float *counts = sg_data(context, y);
    ok = ok && counts[0] == 3 * 4 && counts[1] == 7 * 4;
    ok &=
        !sg_bind(context, 0, transport->rank == 3 ? 5 : 6) && sg_run(context) == SG_ERROR_MISMATCH;
    ok &= !sg_bind(context, 0, 8 - dp) && !sg_run(context);
    sg_destroy(context);
    return !ok;
}

Test(sizes, ranks_may_bind_their_own_values_but_only_along_the_axes_of_per) {
    Planned planned = try_planning(RAGGED "ops: ['y = sum(x, [1, 2])']\noutputs: [y]\n"
                                          "layouts: {x: [S(0), S(1)], y: R}\n");
    cr_assert(planned.plan, "%s", planned.said);
    cr_expect_eq(sg_threads_run(4, run_ragged, &lower_plan(planned.arena, planned.plan)->plan), 0);
}

Test(sizes, per_is_in_the_lock) {
    Scratch scratch = scratch_new();
    scratch_write(&scratch, "a.yaml",
                  RAGGED "ops: [y = -x]\noutputs: [y]\nlayouts: {x: [S(0), S(2)]}");
    scratch_succeed(&scratch, "shardgen generate a.yaml -o . && shardgen diff a.lock a.yaml");
    scratch_write(&scratch, "b.yaml", "include: a.yaml\nname: a\ndims: {T: {max: 8, per: []}}");
    assert_contains(scratch_run(&scratch, "shardgen diff a.lock b.yaml").out, ", per dp");
    scratch_free(&scratch);
}

static Planned plan_layers(const char *tokens) {
    Planned planned = try_planning(
        "mesh: {tp: 8}\ndims: {T: %s, D: 4096}\ndtype: bf16\ninputs: {x: [T, D]}\nmodules:\n"
        "  mlp: {inputs: [x], params: {up: [4 * D, D], down: [D, 4 * D]}, outputs: [y],\n"
        "        ops: ['y = x + linear(gelu(linear(rms_norm(x, [D]), up)), down)']}\n"
        "ops: ['layers = mlp(x, repeat=4)']\noutputs: [layers]\n"
        "layouts: {layers.*.up: S(0), layers.*.down: S(1), layers: R}\n",
        tokens);
    cr_assert(planned.plan, "%s", planned.said);
    return planned;
}

Test(sizes, a_plan_is_tuned_for_the_usual_size_and_has_room_for_the_largest) {
    Planned prefill = plan_layers("{max: 16384}"), decode = plan_layers("1"),
            both = plan_layers("{max: 16384, usual: 1}");
    cr_expect_str_neq(collectives_of(prefill), collectives_of(decode));
    cr_expect_str_eq(collectives_of(both), collectives_of(decode));
    cr_expect_float_eq(both.plan->totals.seconds / decode.plan->totals.seconds, 1, 0.01);
    cr_expect_geq(both.plan->totals.peak_bytes, prefill.plan->totals.peak_bytes);

    static const Refusal refusals[] = {
        {"dims: {T: {max: 8, usual: 9}}", {"the usual of `T`, 9, is above its max"}},
        {"dims: {T: {max: 8, min: 2, usual: 1}}", {"`usual` must be at least 2"}},
        {"dims: {T: {max: 8, per: tp}}", {"`tp`"}},
        {"dims: {S: {max: 8}, T: {is: S + 1, usual: 2}}", {"only a `min` and a `max`"}},
    };
    assert_plans_refused("inputs: {x: [T]}\noutputs: [x]\n", refusals, COUNT_OF(refusals));
}
