// shardgen pipeline
#include "stacked.h"

STACKED_SUITE(pipeline);

#define TWO_RANKS "shardgen pipeline --ranks=2 --microbatches=2 "

Test(pipeline, json_and_csv_give_the_same_schedule) {
    const char *command = TWO_RANKS "--layers=3 --layer=2,3,1 --head=2,3,1 --delay=1 --chunks=1";
    const json_t *root = parse_json(scratch_succeed(&folder, "%s --format json", command));
    cr_assert_str_eq(json_text(root, "stages"),
                     "[{\"rank\":0,\"layers\":2},{\"rank\":1,\"layers\":1}]");
    cr_assert_str_eq(json_text(root, "orders/1"), "[[\"F\",1,0],[\"B\",1,0],[\"F\",1,1],"
                                                  "[\"B\",1,1],[\"W\",1,0],[\"W\",1,1]]");
    cr_assert_str_eq(json_text(root, "makespan"), "34"); // 4 + 1 + 2 * (4 + 6) + 1 + 6 + 2
    cr_assert_str_eq(json_text(root, "peaks"), "[4,2]");
    cr_assert_str_eq(scratch_succeed(&folder, "%s --format csv", command),
                     "0F0,0F1,0I0,0W0,0I1,0W1\n1F0,1I0,1F1,1I1,1W0,1W1\n");
}

Test(pipeline, a_whole_backward_pass_is_one_action) {
    const char *command = TWO_RANKS "--layers=2 --layer '1, 1, 1' --format csv";
    cr_assert_str_eq(scratch_succeed(&folder, "%s --schedule gpipe", command),
                     "0F0,0F1,0B0,0B1\n1F0,1F1,1B0,1B1\n");
    cr_assert_str_eq(scratch_succeed(&folder, "%s --schedule 1f1b", command),
                     "0F0,0F1,0B0,0B1\n1F0,1B0,1F1,1B1\n");
    assert_lacks(scratch_succeed(&folder, "%s --full-backward", command), "W");
}

Test(pipeline, text_names_the_layers_of_each_stage) {
    const char *text = scratch_succeed(&folder, TWO_RANKS "--layers=3 --layer=1,1,1 --chunks=2 "
                                                          "--embedding=1,1,1 --schedule=1f1b");
    assert_contains(text, "Makespan 15 with 4 stages on 2 ranks; the lower bound is 12\n");
    assert_contains(text, "  embedding 1\n");
    assert_contains(text, "  0 2\n");
    text = scratch_succeed(&folder, TWO_RANKS "--layers=128 --layer=1,1,1 --chunks=64 "
                                              "--schedule=gpipe");
    assert_contains(text, " 56 …\n");
}

Test(pipeline, a_limit_that_cannot_be_met_is_a_no) {
    Outcome outcome = scratch_run(&folder, TWO_RANKS "--layers=6 --layer=1,1,1 --limit=2");
    cr_assert_eq(outcome.status, 1);
    assert_contains(outcome.err, "within --limit=2; this one has the lowest peak, 3 [memory]");
    assert_contains(outcome.out, "idle");
}

Test(pipeline, spare_ranks_stay_idle_except_for_pytorch) {
    const char *command = TWO_RANKS "--layers=1 --layer=1,1,1";
    const json_t *root = parse_json(scratch_succeed(&folder, "%s --format json", command));
    cr_assert_str_eq(json_text(root, "orders/1"), "[]");
    assert_refused(scratch_run(&folder, "%s --format csv", command), "a stage on every rank");
}

Test(pipeline, mistakes_are_named) {
    const char *const cases[][2] = {
        {"--layers=4", "needs --layer F,B,W"},
        {"--layers=4 --layer=1,2", "--layer takes three times, as F,B,W, not `1,2`"},
        {"--layers=4 --layer=1,2,", "--layer takes whole numbers, not ``"},
        {"--layers=4 --layer=1.5,2,3", "such as microseconds"},
        {"--layers=4 --layer=1,2,3 --delay=4us", "--delay takes whole numbers, not `4us`"},
        {"--layers=4 --layer=1,2,3 --head=1,-2,3", "--head must be at least 0, not -2"},
        {"--layers=0 --layer=1,2,3", "--layers must be at least 1"},
        {"--layers=4 --layer=1,2,3 --limit=0", "--limit must be at least 1"},
        {"--layers=99999999999999999999 --layer=1,2,3", "over the limit of 4096 [limit]"},
        {"--layers=4096 --layer=1,2,9000000000000000", "over the limit of 2^53 [limit]"},
        {"--layers=4 --layer=1,2,3 --schedule=interleaved", "1f1b with --chunks"},
        {"--layers=4 --layer=1,2,3 --chunks=3", "6 stages are needed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(scratch_run(&folder, TWO_RANKS "%s", cases[i][0]), cases[i][1]);
    assert_refused(scratch_run(&folder, "shardgen pipeline --ranks=17 --microbatches=65536 "
                                        "--layers=17 --layer=1,1,1"),
                   "17 stages times 65536 micro-batches is over the limit");
}
