// Every limit that the manual states is refused by name, without first filling memory.
#include "limits/capped.h"
#include "ops/body.h"

#include <criterion/criterion.h>

TestSuite(stated, .init = set_up, .fini = tear_down);

#define X "inputs: {x: [4]}\noutputs: [x]\n"
#define MODULE(ops) X "modules: {m: {inputs: [x], ops: ['" ops "'], outputs: [y]}}\n"

Test(stated, dimensions_and_axes) {
    assert_generates(JOIN("inputs: {x: [%s]}\noutputs: [x]", numbered("1,", 8)));
    assert_past_limit(JOIN("inputs: {x: [%s]}\noutputs: [x]", numbered("1,", 9)), "limit of 8");
    assert_generates(JOIN(X "mesh: {%s}", numbered("a#: 2,", 8)));
    assert_past_limit(JOIN(X "mesh: {%s}", numbered("a#: 2,", 9)), "8 axes");
    assert_past_limit(JOIN(X "mesh: {%s}", numbered("a#: 1,", 33)), "32 with those of size 1");
}

Test(stated, ranks) {
    assert_generates(X "mesh: {a: 1024, b: 1024}");
    assert_past_limit(X "mesh: {a: 1024, b: 1025}", "2^20");
}

Test(stated, bytes) {
    assert_generates("inputs: {x: [2 ** 60]}\noutputs: [x]");
    assert_past_limit("inputs: {x: [2 ** 60 + 1]}\noutputs: [x]", "2^62 bytes");
    assert_past_limit("inputs: {x: [2 ** 60]}\nops: ['y = to(x, f64)']\noutputs: [y]",
                      "2^62 bytes");
}

Test(stated, ops_of_a_repeated_module) {
    assert_past_limit(MODULE("y = -x") "ops: ['y = m(x, repeat=2_000_001)']", "2 million ops");
}

Test(stated, ops_that_one_call_becomes) {
    assert_past_limit(MODULE("y = nansum(x, 0, keepdim=true)") "ops: ['y = m(x, repeat=10 ** 6)']",
                      "2 million ops");
}

Test(stated, ops_in_a_list_whatever_follows) {
    assert_past_limit(
        JOIN(X "ops: [&s y = -x%s, never closed", repeated(scratch.arena, ",*s", 2000000)),
        "2 million ops");
}

// As gradients are added. A plan that got this far would take seconds to load.
Test(stated, ops_that_are_copied) {
    Diag diag = {.arena = scratch.arena};
    Builder builder = {.graph = load_plan(scratch.arena, X "ops: [y = -x]")->graph, .diag = &diag};
    cr_expect_null(body_replay(&builder, &(Body){.ops.count = 2000000}, NULL, NOWHERE));
    assert_contains(diag_text(&diag), "2 million ops [limit]");
}

Test(stated, names) {
    assert_past_limit(MODULE("y = x") "ops: ['y = m(x, repeat=3_000_000)']", "8 million names");
}

Test(stated, long_names_that_are_repeated) {
    const char *name = repeated(scratch.arena, "n", 100000);
    assert_generates(JOIN(MODULE("y = -x") "ops: ['%s = m(x, repeat=2)']", name));
    assert_past_limit(JOIN(MODULE("y = -x") "ops: ['%s = m(x, repeat=100_000)']", name), "64 MiB");
    assert_past_limit(JOIN(X "ops: ['%s = x%s']", name, numbered(" + x", 100000)), "64 MiB");
}

Test(stated, dims_of_a_call) {
    assert_past_limit(JOIN(MODULE("y = x") "ops: ['y = m(x%s)']", numbered(", d#=1", 257)),
                      "256 dims");
}

Test(stated, nesting) {
    assert_past_limit(JOIN("ops: %s", numbered("[", 100000)), "limit of 64");
    assert_past_limit(JOIN(X "ops: ['y = %s']", numbered("(", 100000)), "limit of 64");
    assert_past_limit(JOIN(X "layouts: {'%s': R}", numbered("*x", 65)), "64 wildcards");
    assert_past_limit(
        JOIN(X "ops: ['y = m0(x)']\nmodules:\n%s  m999: {inputs: [y], outputs: [y]}",
             numbered("  m#: {inputs: [x], ops: ['y = m%(x)'], outputs: [y]}\n", 999)),
        "limit of 64");
    for (int i = 0; i < 65; i++)
        scratch_write(&scratch, JOIN("%d.yaml", i), JOIN("include: %d.yaml", i + 1));
    assert_past_limit("include: 0.yaml", "limit of 64");
}

Test(stated, size_of_a_file) {
    assert_past_limit(JOIN("a: &a0 [x, x]\n%s", numbered("a#: &a% [*a#, *a#]\n", 40)), "256 MiB");
    scratch_succeed(&scratch, "truncate -s 4G sparse.yaml");
    assert_past_limit("include: sparse.yaml", "256 MiB");
}
