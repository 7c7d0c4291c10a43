// What people read of a pipelined plan.
#include "stacked.h"

#include <stdlib.h>
#include <string.h>

STACKED_SUITE(stages);

static const char INTERLEAVED[] = "{axis: pp, schedule: 1f1b, chunks: 2, stages: even}";

static void write_staged(const char *name, const char *pipeline, const char *pins) {
    scratch_write(&folder, name,
                  arena_format(folder.arena,
                               "include: trained.yaml\nmesh: {dp: 2, tp: 4, pp: 4}\ndims: {L: 16}\n"
                               "microbatches: 8\npipeline: %s\nlayouts: {%s}\n",
                               pipeline, pins));
    scratch_write(
        &folder, "trained.yaml",
        replaced(training_plan("optimizer: adamw", ""), "[S(0), R]", "{dp: S(0), tp: R}"));
}

// With runs of spaces as one.
static const char *squeezed(const char *command) {
    return scratch_succeed(&folder, "shardgen %s | tr -s ' '", command);
}

static size_t count_lines(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

Test(stages, text_lists_them_and_folds_across_them) {
    write_staged("staged.yaml", INTERLEAVED, "");
    const char *text = squeezed("plan staged.yaml");
    static const char *const expected[] = {
        "pipeline: 8 stages along pp\n rank 0 ",
        " first + layers.{0..1}, layers.{8..9}\n",
        " layers.{6..7}, layers.{14..15} + out\n",
        "costliest collectives, at pp=",
        " layers.{0..15}.up param bf16 [2048, 512] [R, S(0), On(*)] ",
        " layers.{1,3,…,13}.y:exchange exchange over pp ",
        " scale param bf16 [512] [R, R, On(0)] "};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_contains(text, expected[i]);
    assert_lacks(text, "loss~each:slice");
    cr_expect_eq(count_lines(squeezed("plan staged.yaml -D L=64")), count_lines(text));
}

Test(stages, json_has_each_and_the_orders) {
    write_staged("staged.yaml", INTERLEAVED, "");
    const json_t *root = parse_json(squeezed("plan staged.yaml --format json"));
    cr_expect_str_eq(json_text(root, "pipeline/axis"), "\"pp\"");
    cr_expect_str_eq(json_text(root, "pipeline/stages/0/holds"),
                     "[\"first\",\"layers.0\",\"layers.1\"]");
    cr_expect_str_eq(json_text(root, "pipeline/stages/5/rank"), "1");
    cr_expect_str_eq(json_text(root, "pipeline/orders/0/4"), "[\"F\",4,0]");
    cr_expect_eq(json_array_size(json_at(root, "pipeline/orders/3")), 32);
    cr_expect_str_eq(json_text(root, "pipeline/peaks/0"), json_text(root, "totals/peak_bytes"));
    cr_expect_lt(json_integer_value(json_at(root, "pipeline/peaks/2")),
                 json_integer_value(json_at(root, "pipeline/peaks/0")));
    cr_expect_null(json_at(parse_json(squeezed("plan plan.yaml --format json")), "pipeline"));
}

Test(stages, the_lock_grows_by_a_line_for_each) {
    write_staged("staged.yaml", INTERLEAVED, "");
    scratch_succeed(&folder, "shardgen generate staged.yaml -o few -D L=32 && "
                             "shardgen generate staged.yaml -o many -D L=128 -D pp=16");
    const char *few = scratch_read(&folder, "few/staged.lock");
    assert_contains(few, "    - {rank: 1, holds: [\"layers.{20..23}\"]}\n");
    cr_expect_leq(count_lines(scratch_read(&folder, "many/staged.lock")), count_lines(few) + 24);
    scratch_succeed(&folder, "shardgen diff many/staged.lock staged.yaml -D L=128 -D pp=16");

    static const char *const damages[][3] = {{"axis: pp", "axis: qq", "no axis `qq`"},
                                             {"rank: 3", "rank: 4", "from 0 to 3"},
                                             {"{20..23}\"]", "{20..22}\"]", "damaged"},
                                             {"{20..23}\"]", "{0..999999999}\"]", "a range"}};
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        scratch_write(&folder, "bad.lock", replaced(few, damages[i][0], damages[i][1]));
        assert_refused(scratch_run(&folder, "shardgen diff bad.lock bad.lock"), damages[i][2]);
    }
}

static const char *diff_of(const char *old, const char *new, const char *pins) {
    write_staged("old.yaml", old, "");
    write_staged("new.yaml", new, pins);
    return squeezed("diff old.yaml new.yaml");
}

Test(stages, diff_tells_another_split_order_or_pin_in_a_few_lines) {
    const char *even = "{axis: pp, schedule: 1f1b, stages: even}";
    const char *text =
        diff_of(even, "{axis: pp, schedule: 1f1b, stages: [layers.4, layers.9, layers.12]}", "");
    assert_contains(text, "checkpoint: reshard");
    assert_contains(text, " 1 `layers.{4..7}` on rank 1 `layers.{4..8}` on rank 1\n");
    assert_contains(text, "only went to other ranks, with their layers");
    assert_lacks(text, "layers.8.y:all_reduce");

    text = diff_of(even, "{axis: pp, schedule: gpipe, stages: even}", "");
    assert_contains(text, "checkpoint: identical");
    assert_contains(text, "pipeline: 4 stages along pp\n The ranks take their passes");

    text = diff_of(INTERLEAVED, INTERLEAVED, "layers.*.up: {dp: S(1)}");
    assert_contains(text, " layers.{0..15}.up [R, S(0), On(*)] [S(1), S(0), On(*)]\n");
    assert_contains(diff_of("none", even, ""), "pipeline: none → 4 stages along pp");
}

Test(stages, explain_says_which_compute_or_read_a_tensor) {
    write_staged("staged.yaml", INTERLEAVED, "");
    const char *text = squeezed("explain staged.yaml 'layers.{9,11,…,13}.y:exchange'");
    assert_contains(text, "why On(0) along pp\n stage rank with\n 4 0 layers.{8..9} computes it\n"
                          " 5 1 layers.{10..11} reads it, for `layers.10.h~1`\n");
    assert_contains(text, "those of the `pipeline` at staged.yaml:5");
    assert_contains(squeezed("explain staged.yaml layers.3.up.exp_avg"),
                    "It goes with `layers.3.up`.\n stage rank with\n 1 1 layers.{2..3} reads it");
    assert_contains(squeezed("explain staged.yaml loss"), "All ranks get the loss");
}
