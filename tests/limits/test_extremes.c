// Plans at the edge of the limits go through every command.
#include "limits/capped.h"

#include <criterion/criterion.h>

TestSuite(extremes, .init = set_up, .fini = tear_down);

// The plan must have a tensor `y`. Returns what `verify` makes of it.
static Outcome run_every_command(const char *plan) {
    static const char *const commands[] = {"plan plan.yaml", "plan plan.yaml --format json",
                                           "plan plan.yaml --format html", "explain plan.yaml y",
                                           "diff plan.yaml out/plan.lock"};
    assert_generates(plan);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        Outcome outcome = run_capped(commands[i]);
        cr_assert_eq(outcome.status, 0, "%s: %.4000s", commands[i], outcome.err);
    }
    return run_capped("verify plan.yaml");
}

static const char *training(const char *size, const char *x, const char *w) {
    return JOIN("mesh: {a: 2, b: 3}\ndims: {N: %s}\ninputs: {x: [N, N]}\nparams: {w: [N, N]}\n"
                "ops: [y = relu(x @ w), loss = sum(y @ w @ w @ w)]\noutputs: [loss]\n"
                "backward: {loss: loss, optimizer_bytes: 12}\nlayouts: {x: '%s', w: '%s'}",
                size, x, w);
}

Test(extremes, the_largest_tensors) {
    assert_refused(run_every_command(training("2 ** 30", "S(0), S(1)", "S(1), P(sum)")),
                   "too large to verify");
}

Test(extremes, empty_tensors) {
    cr_expect_eq(run_every_command(training("0", "S(0), S(1)", "S(1), SS(0,2)")).status, 0);
}

Test(extremes, eight_axes_with_the_most_ranks) {
    const char *plan = "mesh: {a: 8, b: 8, c: 8, d: 8, e: 4, f: 4, g: 4, h: 4}\n"
                       "inputs: {x: [4099, 4093]}\nops: [y = relu(x)]\noutputs: [y]\nlayouts:\n"
                       "  x: [S(0), S(1), S(0), S(1), P(sum), S(0), R, S(1)]\n"
                       "  y: [S(1), S(0), R, S(1), S(0), R, S(1), S(0)]";
    assert_refused(run_every_command(plan), "too large to verify");
}

Test(extremes, many_operands) {
    assert_generates(JOIN("mesh: {a: 2}\ninputs: {x: [4, 2]}\nlayouts: {x: S(1)}\noutputs: [y]\n"
                          "ops: ['y = cat([%s])']",
                          numbered("x,", 100000)));
}

Test(extremes, many_results) {
    static const char plan[] = "inputs: {x: [%d]}\noutputs: [y0]\nops: ['%s = unbind(x)']";
    assert_generates(JOIN(plan, 10000, numbered("y#,", 10000)));
    assert_past_limit(JOIN(plan, 100000, numbered("y#,", 100000)), "65536 results");
}

Test(extremes, a_large_module_under_many_aliases) {
    const char *ops = numbered("    - t# = relu(x) + x\n", 2000);
    static const char plan[] = "inputs: {x: [4]}\nops: [y = m4999(x)]\noutputs: [y]\nmodules:\n"
                               "  first: &m\n    inputs: [x]\n    outputs: [t7]\n    ops:\n%s%s";
    assert_generates(JOIN(plan, ops, numbered("  m#: *m\n", 5000)));
    assert_generates(JOIN(plan, ops, numbered("  m#: {<<: *m, outputs: [t9]}\n", 5000)));
    assert_contains(run_capped("explain plan.yaml y").out, "y.t9");
}

Test(extremes, a_long_list_of_ranks) {
    const char *plan = JOIN("mesh: {a: 2 ** 16}\ninputs: {x: [4]}\noutputs: [x]\nranks: [%s",
                            numbered("%,", 65535));
    assert_generates(JOIN("%s0]", plan));
    scratch_write(&scratch, "plan.yaml", JOIN("%s2 * 50]", plan));
    assert_refused(run_capped("plan plan.yaml"), "lists 100 twice");
}

Test(extremes, patterns_against_a_very_long_name) {
    static const char plan[] = "inputs: {x: [4], ? %sb : [4]}\noutputs: [x]\nlayouts: {'%s': R}";
    assert_generates(JOIN(plan, numbered("a.", 200000), "**.a.**.a.**.b"));
    assert_generates(JOIN(plan, numbered("a", 400000), "*a*a*b"));
}

Test(extremes, only_the_first_warnings_quote_their_line) {
    assert_generates(JOIN("mesh: {a: 2}\nparams:\n%sops:\n%soutputs: [y0]",
                          numbered("  w#: {shape: [4 + #], layout: S(0)}\n", 150),
                          numbered("  - y#, z# = sort(w#)\n", 150)));
    const char *warnings = run_capped("plan plan.yaml").err;
    assert_contains(warnings, "|   w0: ");
    assert_contains(warnings, "`w149` moves");
    assert_lacks(warnings, "|   w149: ");
}
