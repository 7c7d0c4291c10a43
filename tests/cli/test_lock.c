#include "stacked.h"

#include <string.h>

STACKED_SUITE(lock);

static const char *lock_of(const char *plan, const char *arguments) {
    scratch_write(&folder, "locked.yaml", plan);
    scratch_succeed(&folder, "shardgen generate locked.yaml -o . %s", arguments);
    return scratch_read(&folder, "stack.lock");
}

// The lines of tensors, aliases and moves that differ, as diff marks them.
static const char *changed_lines(const char *old_plan, const char *new_plan) {
    scratch_write(&folder, "old.lock", lock_of(old_plan, ""));
    lock_of(new_plan, "");
    return scratch_succeed(&folder,
                           "diff old.lock stack.lock | grep '^[<>]  .*}$' | sed 's/: {.*//'");
}

Test(lock, does_not_grow_with_the_layers) {
    lock_of(stacked_plan, "");
    const char *lines = scratch_succeed(&folder, "wc -l <stack.lock");
    assert_contains(lock_of(stacked_plan, "-D L=100"),
                    "  layers.{0..99}.up: {role: param, dtype: bf16, shape: [2048, 512], "
                    "layout: \"[R, S(0)]\", local: [512, 512], symbol: STACK_LAYERS_UP}\n");
    cr_assert_str_eq(scratch_succeed(&folder, "wc -l <stack.lock"), lines);
}

Test(lock, one_pin_changes_only_its_own_lines_and_its_readers) {
    const char *pinned = arena_format(folder.arena, "%s  scale: {dp: S(0)}\n", stacked_plan);
    cr_assert_str_eq(changed_lines(stacked_plan, pinned),
                     "<   scale\n<   first\n>   scale\n>   first\n>   scale:all_gather\n");
}

Test(lock, a_pin_on_one_layer_splits_only_those_lines) {
    const char *pinned = arena_format(folder.arena, "%s  layers.2.up: {dp: S(1)}\n", stacked_plan);
    cr_assert_str_eq(changed_lines(stacked_plan, pinned),
                     "<   layers.{0..3}.up\n>   layers.{0..1}.up\n>   layers.2.up\n"
                     ">   layers.3.up\n<   layers.{1..3}.h~1\n>   layers.1.h~1\n"
                     ">   layers.2.h~1\n>   layers.3.h~1\n>   layers.2.up:all_gather\n");
}

Test(lock, one_op_in_the_middle_adds_one_line_and_changes_its_reader) {
    const char *longer = replaced(stacked_plan, "y = x + linear(h, down)",
                                  "g = tanh(h)\n      - y = x + linear(g, down)");
    cr_assert_str_eq(changed_lines(stacked_plan, longer),
                     "<   layers.{0..3}.y~1\n>   layers.{0..3}.g\n>   layers.{0..3}.y~1\n");
}

#define WHOLE_STEP                                                                                 \
    "microbatches: 3\nrecompute: [layers.*]\noptimizer: {kind: adamw, clip: 1, lr: 0.5}"

Test(lock, of_a_training_step_does_not_grow_either) {
    lock_of(training_plan(WHOLE_STEP, FSDP_PINS), "-D L=6");
    const char *lines = scratch_succeed(&folder, "wc -l <stack.lock");
    const char *lock = lock_of(training_plan(WHOLE_STEP, FSDP_PINS), "-D L=40");
    cr_assert_str_eq(scratch_succeed(&folder, "wc -l <stack.lock"), lines);
    assert_contains(lock, "joins: true");
    assert_contains(lock, "until: \"layers.{i}.");
    assert_contains(lock, "layers.{0..39}.h:recompute: {op: relu");
}

Test(lock, a_new_learning_rate_changes_one_line) {
    const char *plan = training_plan(WHOLE_STEP, FSDP_PINS);
    scratch_write(&folder, "old.lock", lock_of(plan, ""));
    lock_of(replaced(plan, "lr: 0.5", "lr: 0.25"), "");
    cr_assert_str_eq(
        scratch_succeed(&folder, "diff old.lock stack.lock | grep '^>' | cut -d , -f 1,3"),
        "> optimizer: [adamw, \"lr=0.25\"\n");
}

Test(lock, keeps_awkward_names) {
    const char *plan = "name: stack\nmesh: {ténsor: 2}\ninputs: {'null': [4], 'a {b}: #c': [4]}\n"
                       "params: {w: [4]}\ncheckpoint: {w: 'a \"{i}\", [b]'}\n"
                       "ops: ['y = `null` + `a {b}: #c` + w']\noutputs: [y]\n"
                       "layouts: {'a *': S(0), y: R, 'null': S(0)}\n";
    assert_contains(lock_of(plan, ""), "\"a {{b}: #c\": {role: input");
    scratch_succeed(&folder, "shardgen diff locked.yaml stack.lock");
    assert_contains(scratch_run(&folder, "shardgen diff /dev/null stack.lock --format json").out,
                    "\"a {b}: #c\": {\"old\": null, \"new\": [\"S(0)\"]}");
}

Test(lock, reads_as_editors_and_git_save_it) {
    lock_of(stacked_plan, "");
    scratch_succeed(&folder, "(printf '\\357\\273\\277'; sed 's/$/\\r/' stack.lock) >saved && "
                             "shardgen diff saved stack.lock");
}

static Outcome read_lock(const char *text) {
    scratch_write(&folder, "bad.lock", text);
    return scratch_run(&folder, "shardgen diff bad.lock bad.lock");
}

Test(lock, damage_is_named) {
    static const struct {
        const char *old, *new, *said;
    } cases[] = {
        {"format: 2", "format: 3\nnovelty: 1",
         "has format 3, and this shardgen reads up to format 2"},
        {"format: 2", "format: one", "bad.lock:2:9: error: expected a whole number"},
        {"totals:", "<<<<<<< HEAD\ntotals:", "bad.lock:10:1: error: the lock has a merge conflict"},
        {"tp: 4}", "tp: 0}", "expected a whole number, from 1 up"},
        {"tp: 4}", "tp: 4}\nranks: [1, 2]", "lists 2 ranks"},
        {"  peak_bytes", "  #", "`peak_bytes` is missing"},
        {"  scale:", "  #", "the lock should have 28 tensors, but lists 27"},
        {"  scale:", "  layers.2.up:", "`layers.2.up` is listed twice"},
        {"{0..3}.up", "{0..3333333}.up", "but lists 3333358"},
        {"{0..3}.up", "{0..999999999}.{0..999999999}.{0..999999999}.up", "[limit]"},
        {"{0..3}.up", "{0..3.up", "starts no range"},
        {"layers.{i}.y", "layers.{j}.y", "refers to no range"},
        {"[R, S(0)]", "[R, S(7)]", "7"},
        {"dtype: bf16", "dtype: bf61", "`bf61` is not an element type"},
        {"shape: [512]", "shape: 512", "`shape`"},
        {"shape: [512]", "shape: [4611686018427387904, 4]", "over the limit"},
        {"shape: [512]", "shape: [512], varies: B in 0", "`B in 0` fits no run-time size"},
        {"order:", "#", "`order` is missing"},
        {"role: param", "rôle: param", "rôle"},
        {":all_reduce", ":all_produce", "must end in its kind"},
        {"parameters:", "parrots:", "parrots"},
        {"totals:", "microbatches: 0\ntotals:", "expected a whole number from 1"},
        {"over: [tp]", "over: [tp], runs: never", "expected each, first or last"},
        {"over: [tp]", "over: [tp], joins: maybe", "`joins`"},
        {"over: [tp]", "over: [pp]", "the mesh has no axis `pp`"},
    };
    const char *lock = lock_of(stacked_plan, "");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Outcome outcome = read_lock(replaced(lock, cases[i].old, cases[i].new));
        assert_refused(outcome, cases[i].said);
        assert_contains(outcome.err, i ? "this lock is damaged" : "upgrade shardgen");
    }
}

Test(lock, no_part_of_one_passes_for_the_whole) {
    const char *lock = lock_of(stacked_plan, "");
    size_t counts = (size_t)(strstr(lock, "\ncounts:") - lock);
    for (size_t size = 0; size < counts; size += 151)
        assert_refused(read_lock(arena_string(folder.arena, lock, size)), "cut short");
    assert_refused(read_lock(arena_string(folder.arena, lock, strlen(lock) - 2)), "damaged");
}

// Releases may add formats, but this file must stay as it is and keep its meaning.
Test(lock, format_1_is_still_read) {
    const char *fixture = SOURCE_DIR "/tests/emit/fixtures/format1.lock";
    scratch_succeed(&folder, "shardgen diff '%s' '%s'", fixture, fixture);
    const json_t *root =
        parse_json(scratch_run(&folder, "shardgen diff /dev/null '%s' --format json", fixture).out);
    cr_assert_str_eq(json_text(root, "mesh/new"), "{\"dp\":2,\"tp\":2}");
    cr_assert_str_eq(json_text(root, "tensors/blocks.2.experts.1.w/new"),
                     "[\"R\",\"S(0, block=4)\"]");
    assert_contains(json_text(root, "moves/added"), "\"id\":\"blocks.1.y:all_reduce\"");
}

#define FIXTURES "'" SOURCE_DIR "/tests/emit/fixtures'"

Test(lock, formats_differ_in_nothing_that_one_of_them_lacks) {
    // The release that wrote the first had other estimates.
    scratch_succeed(&folder, "cp " FIXTURES "/both* . && "
                             "sed -i -E 's/(peak_bytes|seconds):.*/\\1: 1/' both-?.lock");
    assert_contains(scratch_succeed(&folder, "shardgen diff both-2.lock both-1.lock && "
                                             "shardgen diff both-1.lock both-2.lock"),
                    "a lock of format 1 does not record it");
    scratch_succeed(&folder, "sed '/op: /s/, of: .*]//' both-1.lock >bare.lock && "
                             "shardgen diff bare.lock both-2.lock");
    Outcome edited = scratch_run(&folder, "sed 's/p=0.1/p=0.2/' both-2.lock >edited.lock && "
                                          "shardgen diff both-1.lock edited.lock");
    cr_assert_eq(edited.status, 1);
    assert_contains(edited.out, "p=0.2");
}

// The planner may choose anew, but a digest must not change from one release to the next.
Test(lock, digests_stay_as_they_were) {
    cr_assert_str_eq(scratch_succeed(&folder, "shardgen generate " FIXTURES "/both.yaml -o . && "
                                              "grep ^order: both.lock"),
                     scratch_succeed(&folder, "grep ^order: " FIXTURES "/both-2.lock"));
}

Test(lock, ops_that_follow_each_other_in_a_ring_do_not_hang) {
    const char *lock = lock_of(stacked_plan, "");
    scratch_write(
        &folder, "ring.lock",
        replaced(replaced(replaced(lock, "  first: {", "  ring: {"), "after: \"\"", "after: ring"),
                 "of: [first, layers.0.up]", "of: [ring, layers.0.up]"));
    scratch_succeed(&folder, "sed -i 's/of: first/of: ring/' ring.lock");
    cr_assert_eq(scratch_run(&folder, "timeout 60 shardgen diff stack.lock ring.lock").status, 1);
}
