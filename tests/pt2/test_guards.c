// The sizes for which an export holds. `Guarded`, in make_archives.py, was traced at 8 and 3.
#include "pt2/archives.h"

#include <criterion/criterion.h>

TestSuite(guards, .init = set_up, .fini = tear_down);

static Outcome plan(const char *name, const char *rest, const char *options) {
    scratch_write(&scratch, "plan.yaml", including(name, rest));
    return scratch_run(&scratch, "shardgen plan plan.yaml %s", options);
}

Test(guards, limit_the_run_time_sizes_as_guards_or_as_assertions) {
    static const char *const names[] = {"guarded", "asserted"};
    static const char *const cases[][2] = {
        {"", NULL},
        {"-D x_dim0=100 -D more_0_dim0=99", NULL},
        {"-D 'x_dim0={max: 6000, multiple_of: 6}' -D 'more_0_dim0={max: 4}'", NULL},
        {"-D x_dim0=2 -D more_0_dim0=1", "`x_dim0` is 2"},
        {"-D x_dim0=7", "`x_dim0` is 7"},
        {"-D 'x_dim0={max: 8}'", "`x_dim0` is 1"},
        {"-D 'x_dim0={max: 12, multiple_of: 6}' -D more_0_dim0=6", "`more_0_dim0` is 6"},
        {"-D x_dim0=100 -D 'more_0_dim0={max: 50}'", "`more_0_dim0` is 5"},
        {"-D more_0_dim0=x_dim0", "does not hold"},
    };
    for (size_t n = 0; n < COUNT_OF(names); n++) {
        assert_contains(imported(names[n]), "x_dim0: {min: 4, max: 8, multiple_of: 2}\n");
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            Outcome outcome = plan(names[n], "", cases[i][0]);
            if (cases[i][1])
                assert_refused(outcome, cases[i][1]);
            else
                cr_assert_eq(outcome.status, 0, "%s: %s", cases[i][0], outcome.err);
        }
    }
}

Test(guards, hold_however_the_plan_changes_a_size) {
    assert_refused(plan("guarded", "dims: {x_dim0: 9}", ""), "holds only where (x_dim0 % 2) == 0");
    assert_refused(plan("guarded", "inputs: {x: [9]}", ""), "`x_dim0` is 9");
    assert_refused(plan("grown", "dims: {x_dim1: {min: 2, max: 7}}", ""), "`x_dim1` is 2");
    assert_refused(plan("grown", "dims: {T: {min: 3, max: 9}, x_dim1: T - 1}", ""),
                   "`x_dim1` is 2");
    cr_expect_eq(plan("grown", "dims: {T: {min: 4, max: 9}, x_dim1: T - 1}", "").status, 0);
    assert_refused(plan("dynamic", "dims: {x_dim0: {max: 17}}", ""),
                   "holds only where x_dim0 <= 16");
    assert_refused(plan("guarded", "dims: {x_dim0: {max: 2 ** 40, multiple_of: 4}}", ""),
                   "[limit]");
}

Test(guards, a_number_that_is_fixed_gets_a_warning) {
    assert_contains(plan("guarded", "", "").err,
                    "the number `n` cannot vary at run time, so it stays 3");
}

static Outcome with_guard(const char *guard, const char *command) {
    archive_of(
        replaced(graph_text("dynamic"), "\"guards_code\": [",
                 arena_format(scratch.arena, "\"guards_code\": [\"%s\"], \"other\": [", guard)));
    return scratch_run(&scratch, "shardgen %s edited.pt2", command);
}

#define ROWS "L['x'].size()[0]"

// The example has 4 rows, of at most 16.
Test(guards, are_read_as_python_reads_them) {
    static const char *const cases[][2] = {
        {ROWS " - 1 - 1 >= 0", "{min: 2, max: 16}"},
        {"-" ROWS " ** 2 < -4 or 2 ** 3 ** 0 == 1", "{min: 3, max: 16}"},
        {"not " ROWS " == 12 and 1 + 2 * 3 == 7", "{max: 4}"},
        {"(1 - " ROWS ") // 2 != -1 + 0 * max(1, 2, 3)", "{min: 4, max: 16}"},
        {"-" ROWS " % 4 != 3", "{max: 16, multiple_of: 2}"},
        {"math.ceil(" ROWS " / 3) > 1", "{min: 4, max: 16}"},
        {"L['flat_args'][0].size()[0] * L['x'].size()[1] > 6", "{min: 2, max: 16}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(with_guard(cases[i][0], "import").out, cases[i][1]);
}

Test(guards, a_size_that_they_leave_one_value_gets_a_warning) {
    assert_contains(with_guard(ROWS " * 2 == 8", "plan").err, "leave `x_dim0` no value but 4");
    assert_lacks(with_guard(ROWS " * 2 == 8", "plan -D x_dim0=4").err, "no value but");
}

Test(guards, one_that_is_not_understood_fixes_every_size) {
    const char *const guards[] = {"L['x'].stride()[0] == 48",
                                  "L['y'].size()[0] > 0",
                                  "L['x'].size()[3] > 0",
                                  ROWS " == 5",
                                  ROWS " >",
                                  "L",
                                  "",
                                  repeated(scratch.arena, "(", 100000)};
    for (size_t i = 0; i < COUNT_OF(guards); i++) {
        Outcome outcome = with_guard(guards[i], "import");
        assert_contains(outcome.err, "cannot read the guard");
        assert_contains(outcome.out, "x: {shape: [4, 6, 8]");
    }
}
