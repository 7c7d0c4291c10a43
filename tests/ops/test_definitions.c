// The library's files: what the build refuses in them, and how their scripts run and fail.
#include "calls.h"
#include "ops/gradient.h"
#include "ops/reference.h"
#include "support/fixture.h"
#include "support/load.h"
#include "support/scratch.h"

ARENA_SUITE(definitions);

Test(definitions, the_build_refuses_a_slip_at_its_line) {
    static const char *const cases[][2] = {
        {"gradeint: d_x = grad", "t.yaml:6:5: error: unknown key `gradeint`"},
        {"gradient:\n      - a = 1\n      - d_x = grad +* a", "t.yaml:8:21: error: "},
        {"gradient: d_x =\n      twcie(grad)", "t.yaml:7:7: error: unknown op `twcie`"},
        {"gradient: {when x: d_x = grad}", "t.yaml:6:16: error: a guard is"},
        {"gradient: {if x is: d_x = grad}", "t.yaml:6:16: error: a guard is"},
        {"gradient: {else: d_x = grad}", "t.yaml:6:16: error: a guard is"},
        {"aliases: [double, twice]",
         "t.yaml:6:23: error: `twice` already names the op at t.yaml:3"},
        {"note: a: b", "t.yaml:6:12: error: "},
        {"note: [a]", "t.yaml:6:11: error: "},
        {"domain: [1]", "t.yaml:6:13: error: a domain is"},
        {"\n  thrice: {signature: x}", "t.yaml:7:11: error: an op needs"},
    };
    Scratch scratch = scratch_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scratch_write(&scratch, "t.yaml",
                      arena_format(arena,
                                   "title: T\nops:\n  twice:\n    signature: x\n"
                                   "    as: result = x + x\n    %s\n",
                                   cases[i][0]));
        assert_refused(scratch_run(&scratch, "'%s/generator/op_tablegen' . t.yaml", BINARY_DIR),
                       cases[i][1]);
    }
    scratch_free(&scratch);
}

// Applies an op of one tensor, `x`.
static bool apply_to_vector(Builder *builder, OpDef def, Value *result) {
    def.name = "mine", def.file = "mine.yaml", def.line = 3;
    def.signature = def.signature ? def.signature : "x";
    Argument x = {.value = {VALUE_TENSOR, .tensor = applied(builder, "f5").results.at[0]}};
    return op_apply(builder, arena_copy(arena, &def, sizeof def), &x, 1, NOWHERE, result);
}

Test(definitions, a_script_may_be_of_any_length) {
    enum { LENGTH = 200 };
    ScriptLine lines[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        lines[i] = (ScriptLine){.text = i % 2 ? "x = -x" : "unused = exp(x)"};
    lines[LENGTH - 1].text = "result = -x";
    Builder builder = new_builder(arena);
    Value result;
    cr_assert(apply_to_vector(&builder, (OpDef){.as = {lines, LENGTH}}, &result));
    cr_assert_eq(builder.graph->ops.count, LENGTH / 2);
}

Test(definitions, a_composite_may_keep_one_of_several_results) {
    static const ScriptLine second[] = {{"values, result = sort(x)", 4, NULL}};
    static const OpDef def = {.name = "order", .signature = "x", .as = {second, 1}};
    Builder builder = new_builder(arena);
    Argument x = {.value = {VALUE_TENSOR, .tensor = applied(&builder, "f5").results.at[0]}};
    for (int use = 0; use < 2; use++) {
        Value result;
        cr_assert(op_apply(&builder, &def, &x, 1, NOWHERE, &result));
        cr_assert(result.kind == VALUE_TENSOR && result.tensor->dtype == SG_I64);
    }
}

Test(definitions, a_decomposition_without_a_result_gives_the_line) {
    static const ScriptLine typo[] = {{"resutl = -x", 4, NULL}};
    Builder builder = new_builder(arena);
    Value result;
    cr_assert(
        apply_to_vector(&builder, (OpDef){.rule = "a -> a", .decomposition = {typo, 1}}, &result));
    const Op *op = result.tensor->producer;
    cr_assert_null(op_decompose(&builder, op));
    assert_contains(diag_text(builder.diag), "note: at mine.yaml:3,");

    sg_operand x = {.data = (double[5]){0}, .dtype = SG_F64, .dim_count = 1, .shape = {5}};
    sg_call step = {.inputs = &x, .outputs = &x, .input_count = 1, .output_count = 1};
    assert_contains(reference_run(interpreter_new(arena), op->call, &step),
                    "`result` must be 1 tensor (note: at mine.yaml:3,");
}

Test(definitions, an_error_in_use_gives_the_line) {
    static const ScriptLine typo[] = {{"y = -x", 7, NULL}, {"result = y + z", 8, NULL}};
    static const ScriptLine too_many[] = {{"a, b, result = chunk(x, 2)", 9, NULL}};
    static const struct {
        OpDef def;
        const char *expected;
    } cases[] = {
        {{.as = {typo, 2}}, "note: at mine.yaml:8, in the definition of mine"},
        {{.as = {too_many, 1}}, "note: at mine.yaml:9,"},
        {{.signature = "x, y: int = z"}, "note: at mine.yaml:3,"},
        {{.rule = "a -> a; sum b"}, "note: at mine.yaml:3,"},
        {{.rule = "a -> a; linear y"}, "note: at mine.yaml:3,"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Builder builder = new_builder(arena);
        Value result;
        cr_assert_not(apply_to_vector(&builder, cases[i].def, &result));
        assert_contains(diag_text(builder.diag), cases[i].expected);
    }
}
