#include "pinned.h"
#include "support/fixture.h"
#include "support/load.h"
#include "support/scratch.h"

ARENA_SUITE(parameters);

#define MODEL                                                                                      \
    "mesh: {tp: 4}\ninputs: {ids: {shape: [2, 6], dtype: i64}}\nparams:\n"                         \
    "  {m.embed.weight: [32, 8], m.up.weight: [16, 8], m.up.bias: [16], m.down.weight: [16, 8],\n" \
    "   m.down.bias: [8], m.turned.weight: [8, 16], m.scale: {shape: [], frozen: true}}\nops:\n"   \
    "- head.weight = m.embed.weight\n"                                                             \
    "- m.embed = embedding(ids, m.embed.weight)\n"                                                 \
    "- m.up = linear(m.embed, m.up.weight, m.up.bias)\n"                                           \
    "- heads = relu(unflatten(m.up, -1, [2, 8]))\n"                                                \
    "- m.down = flatten(heads, 2) @ m.down.weight + m.down.bias\n"                                 \
    "- m.turned = linear(m.down, transpose(m.turned.weight, 0, 1))\n"                              \
    "- head = linear(m.down, head.weight)\n"                                                       \
    "- loss = sum(head) * m.scale + sum(m.turned)\n"                                               \
    "outputs: [loss]\n"

static Job *styled(const char *plan) {
    return load_plan(arena, arena_format(arena, MODEL "styles: {tp: {%s}}", plan));
}

Test(parameters, a_style_finds_the_features_from_the_op_that_uses_the_weight) {
    Job *job = styled("up: colwise, down: rowwise, turned: colwise");
    cr_expect_str_eq(pinned(job, "m.up.weight"), "[S(0)]");
    cr_expect_str_eq(pinned(job, "m.up.bias"), "[S(0)]");
    cr_expect_str_eq(pinned(job, "m.down.weight"), "[S(0)]");
    cr_expect_str_eq(pinned(job, "m.down.bias"), "[R]");
    cr_expect_str_eq(pinned(job, "m.turned.weight"), "[S(1)]");
    cr_expect_str_eq(pinned(job, "m.up"), "none");
}

Test(parameters, a_tied_weight_is_styled_for_the_module_that_is_named) {
    cr_expect_str_eq(pinned(styled("head: colwise"), "m.embed.weight"), "[S(0)]");
    cr_expect_str_eq(pinned(styled("embed: colwise"), "m.embed.weight"), "[S(1)]");
    cr_expect_str_eq(pinned(styled("embed: embedding_rowwise"), "head.weight"), "[S(0)]");
}

Test(parameters, other_styles_do_what_they_do_in_transformers) {
    cr_expect_str_eq(pinned(styled("up: packed_colwise"), "m.up.weight"), "[SS(0,2)]");
    cr_expect_str_eq(pinned(styled("up: packed_colwise"), "m.up.bias"), "[SS(0,2)]");
    cr_expect_str_eq(pinned(styled("turned.weight: packed_rowwise"), "m.turned.weight"),
                     "[SS(1,2)]");
    cr_expect_str_eq(pinned(styled("up: unit_colwise"), "m.up.bias"), "[S(0, copies=2)]");
    cr_expect_str_eq(pinned(styled("down: unit_rowwise"), "m.down.weight"), "[S(0, copies=2)]");
    cr_expect_str_eq(pinned(styled("head: colwise_gather_output"), "head"), "[R]");
    cr_expect_str_eq(pinned(styled("down: sequence_parallel"), "m.down"), "[S(1)]");
}

Test(parameters, the_nearest_style_wins_and_layouts_override_it) {
    Job *job = load_plan(arena, MODEL
                         "layouts: {m.up.bias: R}\n"
                         "styles: {tp: {up: colwise, m: replicate, up.weight: local_params}}");
    cr_expect_str_eq(pinned(job, "m.up.weight"), "[S(0)]");
    cr_expect_str_eq(pinned(job, "m.up.bias"), "[R]");
    cr_expect_str_eq(pinned(job, "m.down.weight"), "[R]");
}

Test(parameters, styles_for_what_the_model_lacks_are_passed_over_with_a_note) {
    Scratch scratch = scratch_new();
    scratch_write(&scratch, "plan.yaml",
                  MODEL
                  "styles: {tp: {m.gate: colwise, m.up: unit_colwise, m.upp: colwise, m.down: "
                  "rowwise, m.a_turned: colwise}}");
    Outcome outcome = scratch_run(&scratch, "shardgen plan plan.yaml --werror --format json");
    cr_expect_eq(outcome.status, 0, "%s", outcome.err);
    assert_contains(outcome.err, "plan.yaml:16:15: note: ");
    assert_contains(outcome.err, "lacks: `m.gate`, `m.upp`, `m.a_turned` [name]");
    assert_lacks(outcome.out, "m.gate");
    scratch_free(&scratch);
}

Test(parameters, checkpoint_names_carry_stars_over) {
    const Job *job =
        load_plan(arena, MODEL "checkpoint:\n  m.*.weight: saved.*.w\n  head.*: [a.*, b.*]");
    cr_expect_str_eq(tensor_named(job, "m.up.weight")->checkpoint_names.at[0], "saved.up.w");
    cr_expect_str_eq(tensor_named(job, "m.embed.weight")->checkpoint_names.at[1], "b.weight");
    cr_expect_eq(tensor_named(job, "m.up.bias")->checkpoint_names.count, 0);
}

Test(parameters, all_that_are_trainable_get_gradients_unless_wrt_chooses) {
    const Job *job = load_plan(arena, MODEL "backward: loss");
    cr_expect_eq(job->graph->outputs.count, 7);
    cr_expect_eq(tensor_named(job, "head.weight.grad"),
                 tensor_named(job, "m.embed.weight")->gradient);
    job = load_plan(arena, MODEL "backward: {loss: loss, wrt: [m.up.**], optimizer_bytes: 3 * 4}");
    cr_expect_eq(job->graph->outputs.count, 3);
    cr_expect_eq(job->constraints.optimizer_bytes, 12);
    cr_expect_eq(load_plan(arena, MODEL "backward: false")->graph->outputs.count, 1);
}

Test(parameters, a_gradient_may_be_listed_as_an_output) {
    const char *plan =
        "params: {w: [4]}\nops: [loss = sum(w * w)]\noutputs: [w.grad, loss, loss]\n";
    const Job *job = load_plan(arena, arena_format(arena, "%sbackward: loss", plan));
    cr_assert_eq(job->graph->outputs.count, 2);
    cr_expect_str_eq(job->graph->outputs.at[1].name, "w.grad");
    assert_contains(load_error(arena, plan), "`w.grad` is not among the gradients");
}

Test(parameters, mistakes_name_their_cause) {
    static const Refusal refusals[] = {
        {"styles: {tp: {up: colwize}}", {"did you mean `colwise`?"}},
        {"styles: {tp: {dwon: rowwise}}", {"did you mean `down`?"}},
        {"styles: {tp: {up: colwise, m.dwon: rowwise}}", {"did you mean `m.down`?"}},
        {"styles: {tp: {m: colwise, Down: rowwise}}", {"did you mean `down`?"}},
        {"styles: {tp: {up: colwise, m.*.turned: rowwise}}", {"did you mean `m.turned`?"}},
        {"styles: {tp: {heads: rowwise}}", {"matches no parameter"}},
        {"styles: {tp: {q_proj: colwise, o_proj: rowwise}}", {"nor does any other style for `tp`"}},
        {"styles: {up: colwise}", {"{AXIS: {MODULE: STYLE}}"}},
        {"checkpoint: {ids: other}", {"matches no parameter"}},
        {"checkpoint: {m.scale: a.*}", {"more stars"}},
        {"checkpoint: {m.up.weight: a.*.*}", {"more stars"}},
        {"checkpoint: {m.up.weight: [a.*, b]}", {"all the parts"}},
        {"checkpoint: {m.scale: []}", {"needs the name"}},
        {"backward: head", {"scalar", "[2, 6, 32]"}},
        {"backward: los", {"did you mean `loss`?"}},
        {"backward: {wrt: m.up.bias}", {"`loss`"}},
        {"backward: {loss: loss, wrt: ids}", {"have no gradient"}},
    };
    assert_plans_refused(MODEL, refusals, COUNT_OF(refusals));
}

Test(parameters, updates_merge_with_those_of_an_included_file) {
    Scratch scratch = scratch_new();
    scratch_write(&scratch, "base.yaml",
                  "inputs: {x: [4]}\nstate: {a: [4], b: [4]}\nops: [m = a + x, n = b + x]\n"
                  "updates: {a: m, b: n}\noutputs: [m]\n");
    const Job *job =
        load_plan(arena, arena_format(arena,
                                      "include: %s\nstate: {c: [4]}\nops: [o = b * x, p = c * x]\n"
                                      "updates: {b: o, c: p}\n",
                                      scratch_path(&scratch, "base.yaml")));
    cr_assert_eq(tensor_named(job, "a")->update, tensor_named(job, "m"));
    cr_assert_eq(tensor_named(job, "b")->update, tensor_named(job, "o"));
    cr_assert_eq(tensor_named(job, "c")->update, tensor_named(job, "p"));
    scratch_free(&scratch);
}
