// Custom ops: their rules' text, and what `verify` makes of right and wrong rules.
#include "ops/describe.h"
#include "ops/reference.h"
#include "support/fixture.h"
#include "support/load.h"
#include "verify/verify.h"

#include <string.h>

ARENA_SUITE(custom);

typedef struct Fused {
    const char *rule, *meaning; // over x [5, 6], w [4, 6] and b [4]
    const char *layouts;
} Fused;

static const char *plan_text(Fused fused) {
    return arena_format(arena,
                        "mesh: {tp: 4}\ndims: {G: 2}\nstrict: true\n"
                        "modules:\n  fused:\n    inputs: [x, w, b]\n    rule: '%s'\n"
                        "    ops: ['y = %s']\n    outputs: [y]\n"
                        "inputs: {x: [5, 6], w: [4, 6], b: [4]}\n"
                        "ops: ['y = fused(x, w, b)']\noutputs: [y]\nlayouts: {%s}\n",
                        fused.rule, fused.meaning, fused.layouts);
}

static Verdict verdict_of(const char *text) {
    Diag diag = {.arena = arena};
    Plan *plan = plan_job(load_plan(arena, text), &diag);
    cr_assert(plan, "%s", diag_text(&diag));
    return verify_plan(plan, &(VerifyOptions){0}, &diag, &(Text){.arena = arena});
}

#define ALONG_K "x: [S(1)], w: [S(1)]"

Test(custom, sound_rules_pass) {
    static const Fused cases[] = {
        {"... k, n k, n -> ... n; sum k; addend b", "linear(x, w, b)", ALONG_K},
        {"m k, n j, n -> m; sum k", "sum(exp(x), 1) * 2", "x: [S(1)]"},
        {"m k, n j, n -> m; sum k", "sum(log(abs(x)), 1)", "x: [S(1)]"},
        {"m k, n j, n -> m; max k", "amax(-exp(x), 1)", "x: [S(1)]"},
        {"m (g i!), n (g i), n -> m n; sum g; i=G",
         "einsum(\"mgi,ngi->mn\", reshape(x, [5, 3, G]), reshape(w, [4, 3, G]))",
         "x: ['S(1, block=2)'], w: ['S(1, block=2)']"},
        {"m k!, n j, n -> m k", "softmax(x, 1) * unsqueeze(arange(5), 1)", "x: [S(0)]"},
        {"m k!, n j, n -> m k", "irfft(rfft(x) * rfft(x))", "x: [S(0)]"},
        {"m k, n k, n -> m n; sum k", "imag(linear(complex(x, x), complex(w, -2 * w)))", ALONG_K},
        {"m k, n k, n -> m n; linear x", "linear(x, w) * b", "x: [P(sum)]"},
        {"m k, n k, n -> m n", "linear(x, w) * to(gt(b, 0), \"f32\")", "w: [S(0)]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_eq(verdict_of(plan_text(cases[i])), VERIFY_AGREES, "%s", cases[i].meaning);
}

Test(custom, unsound_rules_fail) {
    static const Fused cases[] = {
        {"m k, n k, n -> m n; sum k", "linear(x, w, b)", ALONG_K},
        {"m k, n k, n -> m n; sum k", "relu(linear(x, w))", ALONG_K},
        {"m k, n k, n -> m n; max k", "linear(x, w)", ALONG_K},
        {"m k, n j, n -> m; sum k", "mean(x, 1)", "x: [S(1)]"},
        {"m k, n j, n -> m k", "softmax(x, 1)", "x: [S(1)]"},
        {"m k, n j, n -> m k", "imag(fft(x))", "x: [S(1)]"},
        {"m k, n j, n -> m k", "cumsum(x, 0)", "x: [S(0)]"},
        {"m k, n j, n -> m k", "flip(x, 1)", "x: [S(1)]"},
        {"m k, n j, n -> m k; linear x", "x + 1", "x: [P(sum)]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_eq(verdict_of(plan_text(cases[i])), VERIFY_DIFFERS, "%s", cases[i].meaning);
}

Test(custom, a_factor_that_the_result_lacks_stays_whole) {
    Job *job =
        load_plan(arena, plan_text((Fused){"... k, n k, n -> ... n", "linear(x, w, b)", ""}));
    const Call *call = job->graph->ops.at[0]->call;
    cr_assert_eq(job->graph->ops.count, 1);
    cr_assert_str_eq(rule_text(arena, call), "a b!, c b!, c -> a c");
    cr_assert_eq(call->rule->matmul_flops, 2 * 5 * 6 * 4);
}

Test(custom, mistakes_in_a_rule_are_named) {
    static const char *const cases[][2] = {
        {"m k, n k, n", "needs `->` at its end"},
        {"m (k, n k, n -> m n", "needs the name of a factor"},
        {"m k, n k -> m n", "has 2 operands and 1 results, but `fused` has 3 and 1"},
        {"m k, n k, n -> m n; sum q", "no factor `q`"},
        {"m k, n k, n -> m n; add k", "a clause such as `sum k`"},
        {"m k, n k, n -> m n; linear z", "no operand `z`"},
        {"m k, k n, n -> m n", "dimension 0 of `w` to be k=6, not 4"},
        {"m (g i), n (g i), n -> m n", "leaves the size of `g` open"},
        {"m (g i), n (g i), n -> m n; i=4", "to be g=1 times i=4, not 6"},
        {"m (g i), n (g i), n -> m n; i=0", "positive whole number"},
        {"mk, n k, n -> m n", "`x` to have 1 dimension"},
        {"m k, n k, n -> n m", "dimension 0 of `result 0`"},
        {"... k, n k, n -> ...", "give the shape [5, 4], which its rule does not"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *said =
            load_error(arena, plan_text((Fused){cases[i][0], "linear(x, w, b)", ""}));
        cr_expect(strstr(said, cases[i][1]), "%s: %s", cases[i][0], said);
    }
}

Test(custom, a_rank_with_no_terms_still_adds_its_addend) {
    cr_assert_eq(verdict_of(plan_text((Fused){"m k, n k, n -> m n; sum k; addend b",
                                              "linear(x, w) + b", "x: S(1), w: S(1), b: P(sum)"})),
                 VERIFY_AGREES);
}

Test(custom, its_ops_run_at_the_sizes_that_are_bound) {
    cr_assert_eq(verdict_of("mesh: {tp: 2}\ndims: {B: {max: 5}}\n"
                            "modules: {op: {inputs: [x], rule: a! b -> a! b, outputs: [y],\n"
                            "               ops: ['y = cumsum(flip(x, [0]), 0)']}}\n"
                            "inputs: {x: {shape: [B, 6], layout: S(1)}}\n"
                            "ops: ['y = op(x)', 'z = kl_div(y, exp(x), reduction=\"batchmean\")']\n"
                            "outputs: [y, z]\n"),
                 VERIFY_AGREES);
}

Test(custom, without_ops_the_rule_gives_the_shapes) {
    Job *job = load_plan(
        arena, "modules:\n"
               "  halves: {inputs: [x], rule: '... (2 h) -> ... h, h 3', outputs: [a, b]}\n"
               "inputs: {x: {shape: [5, 8], dtype: f16}}\n"
               "ops: ['a, b = halves(x)']\noutputs: [a, b]\n");
    cr_assert_str_eq(shape_text(arena, tensor_named(job, "a")->shape), "[5, 4]");
    cr_assert_str_eq(shape_text(arena, tensor_named(job, "b")->shape), "[4, 3]");
    cr_assert_eq(tensor_named(job, "b")->dtype, SG_F16);
    cr_assert_not(reference_exists(job->graph->ops.at[0]->call));
}

Test(custom, one_that_only_writes_into_its_first_operand_works_in_place) {
    static const Fused writes = {"m k, n j, n -> m k", "select_scatter(x, sum(w, 0), 0, 1)", ""};
    static const Fused rereads = {"m k, n j, n -> m k", "select_scatter(x, sum(x, 0), 0, 1)", ""};
    cr_assert(load_plan(arena, plan_text(writes))->graph->ops.at[0]->call->rule->in_place);
    cr_assert_not(load_plan(arena, plan_text(rereads))->graph->ops.at[0]->call->rule->in_place);
}

static const char *arguments_of(const Job *job, const char *name) {
    const Call *call = tensor_named(job, name)->producer->call;
    Text text = {.arena = arena};
    for (const sg_arg *arg = call->args; arg < call->args + call->arg_count; arg++)
        if (arg->kind == SG_ARG_NONE)
            text_format(&text, "%s=None ", arg->name);
        else if (arg->kind != SG_ARG_TENSORS)
            text_format(&text, "%s=%g ", arg->name, arg->real);
    return text_string(&text);
}

Test(custom, every_call_gives_its_kernel_the_same_numbers) {
    Job *job = load_plan(
        arena, "dims: {THETA: 10, EPS: 0.5, UNREAD: 3}\n"
               "modules:\n"
               "  rope: {inputs: [x], rule: t -> t, ops: [y = x * THETA + EPS], outputs: [y]}\n"
               "  opaque: {inputs: [x], rule: t -> t, outputs: [y]}\n"
               "  outer: {inputs: [x], ops: [y = rope(x)], outputs: [y]}\n"
               "inputs: {x: [4]}\n"
               "ops:\n  - a = rope(x, THETA=500)\n  - b = rope(a)\n  - c = outer(b, EPS=2)\n"
               "  - d = opaque(c, SCALES=[0.5, 2])\n  - e = opaque(d)\noutputs: [e]\n");
    cr_assert_str_eq(arguments_of(job, "a"), "THETA=500 EPS=0.5 ");
    cr_assert_str_eq(arguments_of(job, "b"), "THETA=10 EPS=0.5 ");
    cr_assert_str_eq(arguments_of(job, "c"), "THETA=10 EPS=2 ");
    cr_assert_str_eq(arguments_of(job, "d"), "SCALES.0=0.5 SCALES.1=2 ");
    cr_assert_str_eq(arguments_of(job, "e"), "SCALES=None ");
}

static int64_t flops_on_a_rank(const char *rule, const char *flops, const char *pins) {
    Diag diag = {.arena = arena};
    const char *text =
        arena_format(arena,
                     "mesh: {tp: 4}\ndims: {C: 3}\nstrict: true\n"
                     "modules: {op: {inputs: [x, w], rule: '%s', flops: %s, outputs: [y]}}\n"
                     "inputs: {x: [5, 8, 16], w: [12, 16]}\nops: ['y = op(x, w)']\noutputs: "
                     "[y]\nlayouts: {%s}\n",
                     rule, flops, pins);
    Plan *plan = plan_job(load_plan(arena, text), &diag);
    cr_assert(plan, "%s", diag_text(&diag));
    return plan->totals.matmul_flops;
}

Test(custom, each_rank_counts_the_work_of_its_own_sizes) {
    const char *rule = "... t k, n k -> ... t n; sum k";
    cr_assert_eq(flops_on_a_rank(rule, "C * t * t + n", "x: [S(1)]"), 5L * (3 * 2 * 2 + 12));
    cr_assert_eq(flops_on_a_rank(rule, "C * t * t + n", "x: [S(0)]"), 2L * (3 * 8 * 8 + 12));
    cr_assert_eq(flops_on_a_rank(rule, "null", "w: [S(0)]"), 2L * 5 * 8 * 16 * 3);
    cr_assert_eq(flops_on_a_rank("... t k, n j -> ... t k", "null", "x: [S(1)]"), 0);
}

Test(custom, mistakes_in_the_other_clauses_are_named) {
    static const Refusal refusals[] = {
        {"rule: 'a b, b -> a b', flops: 2 * q}", {"unknown name `q`"}},
        {"rule: 'a b, b -> a b', flops: -a}", {"not negative"}},
        {"ops: [y = x * w], flops: 2}", {"only a custom op"}},
        {"rule: 'a b, b -> a b; in_place w'}", {"writes `w` in place", "factors"}},
        {"rule: 'a b, b -> a b; in_place x; in_place x'}", {"one operand as `in_place`"}},
        {"rule: 'a b, b -> a b; in_place x', ops: ['y = to(x, \"f16\")']}", {"give f16"}},
    };
    assert_plans_refused("inputs: {x: [4, 2], w: [2]}\nops: ['y = op(x, w)']\noutputs: [y]\n"
                         "modules:\n  op: {inputs: [x, w], outputs: [y], ",
                         refusals, COUNT_OF(refusals));
}
