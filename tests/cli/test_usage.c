#include "stacked.h"

STACKED_SUITE(usage);

Test(usage, help_and_version_work_everywhere) {
    assert_contains(scratch_succeed(&folder, "shardgen --help"), "  reshard ");
    const char *help = scratch_succeed(&folder, "shardgen diff --help");
    assert_contains(help, "Usage: shardgen diff OLD NEW [OPTIONS]");
    assert_contains(help, "Print as text, json or markdown");
    cr_assert_str_eq(scratch_succeed(&folder, "shardgen help diff"), help);
    cr_assert_str_eq(scratch_succeed(&folder, "shardgen diff missing.yaml -h"), help);
    cr_assert_str_eq(scratch_succeed(&folder, "shardgen --version; shardgen plan --version"),
                     "shardgen " SHARDGEN_VERSION "\nshardgen " SHARDGEN_VERSION "\n");
}

Test(usage, mistakes_are_named) {
    static const struct {
        const char *arguments, *said;
    } cases[] = {
        {"", "a command is needed [usage]"},
        {"paln", "did you mean `plan`?"},
        {"-D L=2 plan", "a command must come before `-D`"},
        {"plan", "`plan` needs PLAN"},
        {"plan plan.yaml more.yaml", "unexpected argument `more.yaml`"},
        {"plan plan.yaml --fromat=json", "did you mean `--format`?"},
        {"plan plan.yaml -x", "`plan` has no option `-x`"},
        {"plan plan.yaml --format", "--format needs a value"},
        {"plan plan.yaml --format markdown", "prints text, json or html, not `markdown`"},
        {"plan plan.yaml --strict=yes", "--strict takes no value"},
        {"plan missing.yaml", "[io]"},
        {"layout --shape 4 R", "`layout` needs --mesh"},
        {"layout --mesh a=2 --shape 4 --shape 5 R", "--shape is given twice"},
        {"layout --mesh a=2 --shape 4 -D a=4 R", "has no option `-D`"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(scratch_run(&folder, "shardgen %s", cases[i].arguments), cases[i].said);
}

Test(usage, options_may_come_anywhere) {
    const char *expected = scratch_succeed(&folder, "shardgen plan -DL=2 --format=json plan.yaml");
    scratch_succeed(&folder, "cp plan.yaml ./-plan.yaml");
    cr_assert_str_eq(scratch_succeed(&folder, "shardgen plan -D L=2 --format json -- -plan.yaml"),
                     expected);
    cr_assert_str_eq(
        scratch_succeed(&folder, "POSIXLY_CORRECT=1 shardgen plan plan.yaml -D L=2 --format json"),
        expected);
}

Test(usage, a_failed_write_is_an_error) {
    assert_refused(scratch_run(&folder, "shardgen plan plan.yaml >/dev/full"),
                   "cannot write to standard output: No space left on device [io]");
}

Test(usage, werror_stops_at_a_warning) {
    scratch_write(&folder, "idle.yaml", replaced(stacked_plan, "tp: 4}", "tp: 4, idle: 2}"));
    scratch_succeed(&folder, "sed -i '/layers.[*].y/d' idle.yaml");
    Outcome warned = scratch_run(&folder, "shardgen plan idle.yaml --format json");
    cr_assert_eq(warned.status, 0);
    assert_contains(warned.err, "warning:");
    assert_contains(json_text(parse_json(warned.out), "warnings/0/message"), "idle");
    Outcome refused = scratch_run(&folder, "shardgen plan idle.yaml --werror");
    assert_refused(refused, "error:");
    assert_lacks(refused.err, "warning:");
    scratch_succeed(&folder, "shardgen plan plan.yaml --werror");
}

Test(usage, strict_reaches_the_planner) {
    scratch_write(&folder, "loose.yaml", replaced(stacked_plan, "  layers.*.y: [S(0), R]\n", ""));
    scratch_succeed(&folder, "shardgen plan loose.yaml");
    assert_refused(scratch_run(&folder, "shardgen plan loose.yaml --strict"),
                   "[needs-communication]");
}
