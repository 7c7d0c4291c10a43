// Whole exports: their values, their names, and what pins do to them.
#include "pt2/archives.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(models, .init = set_up, .fini = tear_down);

#define DATA_PARALLEL "mesh: {dp: 2}\nlayouts: {\"input **\": {dp: S(0)}}\n"
#define MEGATRON                                                                                   \
    "mesh: {tp: 2}\n"                                                                              \
    "styles: {tp: {attn.q: colwise, attn.k: colwise, attn.v: colwise, attn.o: rowwise}}\n"         \
    "layouts: {shared.weight: {tp: S(0)}}\n"

Test(models, compute_what_pytorch_does_in_both_forms) {
    static const char *const models[][2] = {
        {"decoder", MEGATRON}, {"convnet", DATA_PARALLEL},    {"writes", DATA_PARALLEL},
        {"cache", ""},         {"statistics", DATA_PARALLEL}, {"spellings", DATA_PARALLEL}};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        const char *name = models[i][0];
        assert_verifies(name, name, models[i][1]);
        assert_verifies(arena_format(scratch.arena, "%s-decomposed", name), name, models[i][1]);
    }
}

Test(models, plan_the_same_when_printed) {
    static const char *const models[][2] = {{"decoder", MEGATRON}, {"convnet", DATA_PARALLEL}};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        const char *printed =
            arena_format(scratch.arena, "%s%s", imported(models[i][0]), models[i][1]);
        scratch_write(&scratch, "a/plan.yaml", including(models[i][0], models[i][1]));
        scratch_write(&scratch, "b/plan.yaml", printed);
        scratch_succeed(&scratch, "shardgen generate a/plan.yaml -o out --depfile out.d && "
                                  "shardgen generate b/plan.yaml -o out --check");
        assert_contains(scratch_read(&scratch, "out.d"), ".pt2");
    }
}

static void assert_same_place(Source imported, Source printed, const char *name) {
    imported = source_located(imported);
    cr_assert(imported.line == printed.line && imported.column == printed.column,
              "%s: %u:%u, but %u:%u as printed", name, imported.line, imported.column, printed.line,
              printed.column);
    cr_assert_str_eq(imported.file->text, printed.file->text);
}

Test(models, have_the_graph_and_the_places_of_their_printed_text) {
    static const char *const names[] = {"decoder",   "convnet", "writes",  "cache",
                                        "spellings", "dynamic", "guarded", "arguments",
                                        "grown",     "typed",   "unseen"};
    for (size_t n = 0; n < COUNT_OF(names); n++) {
        const Graph *ours = load_plan(scratch.arena, including(names[n], ""))->graph;
        const Graph *printed = load_plan(scratch.arena, imported(names[n]))->graph;
        cr_assert_eq(ours->tensors.count, printed->tensors.count);
        EACH (tensor, ours->tensors) {
            const Tensor *twin = printed->tensors.at[(*tensor)->index];
            cr_assert_str_eq((*tensor)->name, twin->name);
            cr_assert_eq((*tensor)->dtype, twin->dtype);
            cr_assert_str_eq(shape_text(scratch.arena, (*tensor)->shape),
                             shape_text(scratch.arena, twin->shape));
            assert_same_place((*tensor)->source, twin->source, twin->name);
        }
    }
}

Test(models, give_the_messages_of_their_printed_text) {
    static const char *const plans[][2] = {
        {"convnet", "params: {0.weight: [3]}"}, // in a statement that has quotes
        {"decoder", "inputs: {ids: [4, 6]}"},   // at an argument
        {"decoder", "ops: [head = relu(ids)]"}, // in a note
        {"dynamic", "dims: {x_dim0: -1}"},      // in a shape
    };
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        const char *path = scratch_path(&scratch, "printed.yaml");
        scratch_write(&scratch, "printed.yaml", imported(plans[i][0]));
        const char *printed = load_error(
            scratch.arena, arena_format(scratch.arena, "include: %s\n%s", path, plans[i][1]));
        assert_contains(
            load_error(scratch.arena, including(plans[i][0], plans[i][1])),
            replaced(printed, path, arena_format(scratch.arena, ARCHIVES "%s.pt2", plans[i][0])));
    }
}

Test(models, serve_as_plans_by_themselves) {
    scratch_succeed(&scratch, "shardgen diff '%s' '%s' --fail-on checkpoint",
                    ARCHIVES "decoder.pt2", ARCHIVES "decoder-decomposed.pt2");
}

Test(models, name_tensors_by_module_and_alike_in_each_layer) {
    const Job *job = load_plan(scratch.arena, including("decoder", ""));
    cr_assert_eq(tensor_named(job, "ids")->role, SG_INPUT);
    cr_assert_str_eq(tensor_named(job, "output.0")->name, "head");
    cr_assert_str_eq(tensor_named(job, "layers.1.attn")->name, "layers.1.attn.o");
    cr_assert_str_eq(tensor_named(job, "layers.1")->producer->call->op_name, "add");
    cr_assert_neq(tensor_named(job, "act"), tensor_named(job, "act_1"));
    size_t twins = 0;
    EACH (tensor, job->graph->tensors) {
        const char *name = (*tensor)->name;
        if (strncmp(name, "layers.0", 8) != 0)
            continue;
        const Tensor *twin = tensor_named(job, arena_format(scratch.arena, "layers.1%s", name + 8));
        cr_assert_eq(twin->shape, (*tensor)->shape, "%s", name);
        twins++;
    }
    cr_assert_gt(twins, 20);
}

Test(models, keep_names_that_start_with_a_digit) {
    const Job *job = load_plan(scratch.arena, including("convnet", ""));
    cr_assert(!tensor_named(job, "0.weight")->frozen);
    cr_assert(tensor_named(job, "1.running_var")->frozen);
    cr_assert_gt(tensor_named(job, "1.running_var")->range[0], 0);
    cr_assert_eq(tensor_named(job, "3"), tensor_named(job, "3.3"));
}

Test(models, make_no_steps_of_idle_or_dead_nodes) {
    const char *text = imported("decoder");
    static const char *const absent[] = {"dropout", "contiguous", "sin(", "layers.0.norm.to"};
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        assert_lacks(text, absent[i]);
    assert_contains(text, "cos("); // from the nested graph
}

Test(models, tie_weights_with_or_without_their_values) {
    static const char *const names[] = {"decoder", "decoder-decomposed", "decoder-weightless"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const Job *job = load_plan(scratch.arena, including(names[i], MEGATRON));
        const Tensor *head = tensor_named(job, "head.weight");
        cr_assert_eq(tensor_named(job, "embed.weight"), head);
        cr_assert_eq(tensor_named(job, "shared.weight"), head);
        cr_assert(head->pin && head->pin->at[0].pieces == 1);
        cr_assert_eq(tensor_named(job, "unused.weight")->aliases.count, 0);
        cr_assert_str_eq(tensor_named(job, "unused.bias")->name, "unused.bias");
    }
    cr_assert_str_eq(imported("decoder"), imported("decoder-weightless"));
}

Test(models, train_as_pytorch_does_with_no_gradient_for_buffers) {
    const char *training =
        MEGATRON "ops: [loss = sum(output.0)]\noutputs: [loss]\nbackward: loss\n";
    const Job *job = load_plan(scratch.arena, including("decoder", training));
    cr_assert(tensor_named(job, "embed.weight")->gradient);
    cr_assert_null(tensor_named(job, "rates")->gradient);
    assert_verifies("decoder", "decoder", training);
}

Test(models, scale_gradients_by_frequency_and_take_a_norm_in_another_type) {
    const char *training = DATA_PARALLEL "ops: [loss = sum(output.0)]\nbackward: loss\n";
    cr_assert_eq(
        tensor_named(load_plan(scratch.arena, including("arguments", training)), "output.0")->dtype,
        SG_F64);
    assert_verifies("arguments", "arguments", training);
}

Test(models, compute_with_complex_numbers_and_differentiate_them) {
    assert_verifies("waves", "waves",
                    DATA_PARALLEL "ops: [loss = sum(output.0)]\nbackward: loss\n");
    assert_verifies("waves", "waves",
                    "mesh: {tp: 3}\nlayouts: {gains.weight: S(1), gains.bias: P(sum)}\n"
                    "ops: [loss = sum(output.0)]\nbackward: {loss: loss, dtype: f32}\n");
}

Test(models, agree_with_pytorch_on_recurrent_and_sampling_layers_and_special_functions) {
    assert_verifies("layers", "layers", DATA_PARALLEL "backward: output.0\n");
    assert_verifies("special", "special", "");
}

Test(models, make_state_of_the_statistics_of_a_batch_norm_in_training) {
    static const char *const names[] = {"statistics", "statistics-decomposed"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        cr_assert(tensor_named(load_plan(scratch.arena, including(names[i], "")), "var")->update);
}

Test(models, make_state_of_a_buffer_that_is_written) {
    static const char *const names[] = {"cache", "cache-decomposed"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const Tensor *cache =
            tensor_named(load_plan(scratch.arena, including(names[i], "")), "cache");
        cr_assert_eq(cache->role, SG_STATE);
        cr_assert_str_eq(cache->update->producer->call->op_name, "slice_scatter");
    }
}

Test(models, cast_where_autocast_does) {
    const Job *job = load_plan(scratch.arena, including("autocast", ""));
    const Op *linear = tensor_named(job, "output.0")->producer;
    for (int operand = 0; operand < 4; operand++)
        cr_assert_eq(linear->operands[operand]->dtype, SG_BF16);
    cr_assert_eq(tensor_named(job, "linear.weight")->dtype, SG_F32);
}

Test(models, keep_their_types_under_a_plan_with_another_default) {
    assert_verifies("spellings", "spellings", "dtype: bf16\n");
}

Test(models, let_batch_and_length_vary_together) {
    Outcome outcome = scratch_run(&scratch, "shardgen import '" ARCHIVES "dynamic.pt2'");
    cr_assert_str_eq(outcome.err, "");
    assert_contains(outcome.out, "x_dim0: {max: 16}");
    assert_contains(outcome.out, "x: {shape: [x_dim0, x_dim1, 8]");
    assert_contains(outcome.out, "outputs: [output.0, output.2]");
    scratch_write(&scratch, "plan.yaml",
                  including("dynamic", DATA_PARALLEL "dims: {x_dim0: {max: 10, multiple_of: dp}}"));
    scratch_succeed(&scratch, "shardgen verify plan.yaml");
}

// PyTorch's values are of other sizes than the example's.
Test(models, do_arithmetic_on_sizes) {
    assert_contains(imported("grown"), "mask: {shape: [x_dim0, x_dim1 + past_dim1]");
    assert_verifies("grown", "grown", DATA_PARALLEL);
    assert_verifies("grown", "grown", "dims: {past_dim1: {min: 0, max: 20}}");
}

Test(models, name_a_global_module_after_its_caller) {
    const char *graph =
        replaced(graph_text("decoder"), ",layers.0.attn.q,", ",G['__import_m'].turn,");
    assert_contains(scratch_succeed(&scratch, "shardgen import '%s'", archive_of(graph)),
                    "- layers.0.attn.turn = linear(");
}

// `ones([x_dim0, 1, 1])` becomes `full(..., NUMBER)`, where `%s` in the number is that size.
static Outcome import_filled_with(const char *number, int hint) {
    const char *graph = graph_text("dynamic"), *symbol = strstr(graph, "Symbol('");
    const char *rows = arena_string(scratch.arena, symbol, strcspn(symbol, "\""));
    graph = replaced(graph, "\"sym_int_values\": {",
                     arena_format(scratch.arena,
                                  "\"sym_int_values\": {\"fill\": {\"as_expr\": {\"expr_str\": "
                                  "\"%s\", \"hint\": {\"as_int\": %d}}}, ",
                                  replaced(number, "%s", rows), hint));
    graph = replaced(graph, "aten.ones.default\", \"inputs\": [",
                     "aten.full.default\", \"inputs\": [{\"name\": \"fill_value\", "
                     "\"arg\": {\"as_sym_int\": {\"as_name\": \"fill\"}}}, ");
    return scratch_run(&scratch, "shardgen import '%s'", archive_of(graph));
}

Test(models, let_a_size_vary_where_it_can_and_say_where_not) {
    static const struct {
        const char *number;
        int hint;
        const char *text, *bounds;
    } cases[] = {
        {"Mul(Integer(-1), %s)", -4, "-1 * x_dim0", "{max: 16}"},
        {"Add(Integer(9), Mul(Integer(-1), %s))", 5, "9 - x_dim0", "{max: 16}"},
        {"Mul(Integer(3), Add(%s, Integer(-2)))", 6, "3 * (x_dim0 - 2)", "{max: 16}"},
        {"Mul(Integer(3), FloorDiv(Mul(Integer(4), %s), Integer(2)))", 24,
         "3 * ((4 * x_dim0) // 2)", "{max: 16}"},
        {"Pow(%s, Integer(2))", 16, "x_dim0 ** 2", "{max: 16}"},
        {"Min(Integer(9223372036854775807), %s)", 4, "min(9223372036854775807, x_dim0)",
         "{max: 16}"},
        {"Max(Integer(2), %s)", 4, "max(2, x_dim0)", "{min: 2, max: 16}"},
        {"Min(Integer(9), %s)", 4, "min(9, x_dim0)", "{max: 4}"},
        {"Mod(%s, Integer(3))", 1, "[4, 1, 1], 1", NULL},
        {"FloorDiv(%s, Integer(3))", 1, "[4, 1, 1], 1", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Outcome outcome = import_filled_with(cases[i].number, cases[i].hint);
        assert_contains(outcome.out, arena_format(scratch.arena, "%s, dtype=", cases[i].text));
        if (cases[i].bounds)
            assert_contains(outcome.out,
                            arena_format(scratch.arena, "x_dim0: %s", cases[i].bounds));
        else
            assert_contains(outcome.err,
                            "dimension 0 of `x` cannot vary at run time, so it stays 4");
    }
}

Test(models, train_only_what_requires_a_gradient_unless_nothing_does) {
    const Job *job =
        load_plan(scratch.arena, including("adapter", "backward: output.0\noptimizer: adamw\n"));
    cr_assert(!tensor_named(job, "first.weight")->gradient &&
              !tensor_named(job, "first.weight")->update);
    cr_assert(tensor_named(job, "second.weight")->update);
    job = load_plan(scratch.arena,
                    including("adapter", "backward: {loss: output.0, wrt: [first.*]}\n"));
    cr_assert(tensor_named(job, "first.weight")->gradient);

    const char *graph = graph_text("adapter"), *marked = "\"requires_grad\": true";
    while (strstr(graph, marked))
        graph = replaced(graph, marked, "\"requires_grad\": false");
    job = load_plan(scratch.arena, arena_format(scratch.arena, "include: %s\nbackward: output.0\n",
                                                archive_of(graph)));
    cr_assert(tensor_named(job, "first.weight")->gradient &&
              tensor_named(job, "second.weight")->gradient);
}

Test(models, have_pytorchs_gradients_after_writes_that_autograd_does_not_see) {
    assert_verifies("unseen", "unseen", DATA_PARALLEL "backward: output.0\n");
    assert_verifies("unseen-decomposed", "unseen", "");
}

Test(models, keep_their_types_whatever_the_plans_dtype) {
    assert_verifies("typed", "typed", DATA_PARALLEL);
    const Job *job =
        load_plan(scratch.arena, including("typed", "dtype: bf16\nops: [own = arange(3) / 3]\n"));
    cr_assert_eq(tensor_named(job, "output.8")->dtype, SG_F32);
    cr_assert_eq(tensor_named(job, "own")->dtype, SG_BF16);
}
