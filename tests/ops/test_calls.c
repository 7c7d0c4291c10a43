// Binding arguments, and the shapes, types and rules that calls get.
#include "calls.h"
#include "ops/describe.h"
#include "support/fixture.h"
#include "support/load.h"
#include "support/scratch.h"

ARENA_SUITE(calls);

typedef struct Case {
    const char *call, *expected;
} Case;

static const Call *call_of(Builder *builder, const char *text) {
    return applied(builder, text).results.at[0]->producer->call;
}

Test(calls, rules_allow_what_the_mathematics_does) {
    static const Case cases[] = {
        {"pad(f4x6, [1, 1])", "a b! -> a c!; linear input; monotone input"},
        {"pad(f4x6, [1, 1], value=2)", "a b! -> a c!; monotone input; passes avg input"},
        {"pad(f4x6, [-1, 0], value=2)", "a b! -> a c!; moves input"},
        {"multinomial(f4x6, 2)", "a b! -> a c!; seeded"},
        {"mhc_post(f5x2x3, f5x2x2, f5x3, f5x2)", "a b! c!, a b! b!, a c!, a b! -> a b! c!"},
        {"flatten(f3x5x4, 1)", "a b c -> a (b c); moves input"},
        {"reshape(f12x8, [16, 6])", "(a b!) (c! d) -> (a e!) (f! d); moves input"},
        {"squeeze(f1x4x1, 0)", "1 a b -> a b; moves input"},
        {"chunk(f6, 3)", "(a! b) -> b, b, b; moves input"},
        {"split(f6, [4, 2])", "(a+b) -> a, b; moves input"},
        {"mean(f4x6, 0)", "a b -> b; sum a; count a; linear input"},
        {"amax(b4, 0)", "a ->; any a; passes any input"},
        {"embedding(i5, f7x4)", "a, b c -> a c; sum b; mask b; moves weight"},
        {"to(f5, 'i32')", "a -> a"},
        {"to(f5, 'f8e4m3')", "a -> a; monotone input"},
        {"squeeze(f1x5, [])", "a b -> a b; moves input"},
        {"sum(f4x6, axis=0, keepdims=true)", "a b -> 1 b; sum a; linear input"},
        {"abs(f5)", "a -> a"},
        {"embedding_bag(i5x3, f7x4, mode='sum')",
         "a b, c d -> a d; sum b c; mask c; linear weight"},
        {"grid_sample(f2x3x4x4, f2x5x6x2)", "a b c! d!, a e f g! -> a b e f; linear input"},
        {"unfold(f2x3x4x4, 2)", "a b c! d! -> a (b e!) f!; linear input"},
        {"searchsorted(f3x4, f3x5)", "a b!, a c -> a c"},
        {"rfft(f3x8)", "a b! -> a c!; linear input"},
        {"transpose(z2x3, 0, 1)", "a b -> b a; linear input"},
        {"mul(f5, f5)", "a, a -> a; linear input; linear other"},
        {"rms_norm(f5x6, [6])", "a b -> a b; staged b; count b; stages squares"},
        {"slice(f5x6, 1, 0, 99)", "a b -> a b; moves input"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Builder builder = new_builder(arena);
        cr_expect_str_eq(rule_text(arena, call_of(&builder, cases[i].call)), cases[i].expected);
    }
}

Test(calls, types_promote_as_in_pytorch) {
    static const Case cases[] = {
        {"to(f5, 'bf16') + f", "bf16"},
        {"z5 * double(f5)", "c128"},
        {"z5 * double(f)", "c64"},
        {"double(f5) * z", "c128"},
        {"i5 * z", "c64"},
        {"to(f5, 'bf16') + to(f5, 'f16')", "f32"},
        {"to(i5, 'u8') + to(i5, 'i8')", "i16"},
        {"to(i5, 'i32') * 2", "i32"},
        {"i5 * 2.0", "f32"},
        {"i5 / i5", "f32"},
        {"b5 + 1", "i64"},
        {"i5 * to(f, torch.float64)", "f64"},
        {"sum(to(i5, 'i8'))", "i64"},
        {"where(b5, 1, 0)", "i64"},
        {"softmax(to(f5, 'bf16'), 0, dtype='float32')", "f32"},
        {"arange(5.0)", "f32"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Builder builder = new_builder(arena);
        cr_expect_str_eq(sg_dtype_name(applied(&builder, cases[i].call).results.at[0]->dtype),
                         cases[i].expected, "%s", cases[i].call);
    }
}

Test(calls, invalid_ones_are_refused_with_the_cause) {
    static const Case cases[] = {
        {"linear(f5x4, f6x3)", "linear has operands that differ in the size to sum over: 4 and 3"},
        {"linear(f5x4, f6x3)", "note: `weight` is f32 [6, 3]"},
        {"matmul(f5x4, i4x3)", "operands of one type, not f32 and i64"},
        {"add(f5, f4)", "a size to broadcast: 5 and 4"},
        {"sum(f5x4, 2)", "sum needs `dim` from -2 to 1, not 2"},
        {"sum(f5x4, [0, -2])", "dimension 0 twice"},
        {"sum(f5x4, dims=1)", "sum has no argument `dims` [name]"},
        {"sum(f5x4, 1, dim=1)", "is given `dim` twice"},
        {"softmax()", "lacks its argument `input`"},
        {"exp(f5, 1)", "at most 1 positional argument, not 2"},
        {"gelu(f5, 'fast')", "must be one of none|tanh"},
        {"gather(f5, 0, f5)", "`index` of gather must be an integer tensor"},
        {"flatten(f5x4, 1, 0)", "`start_dim` to come no later"},
        {"pad(f5, [1, 2, 3])", "an even number of amounts"},
        {"pad(f5, [5, 0], 'reflect')", "cannot add 5 elements"},
        {"reshape(f5x4, [3, -1])", "cannot work out -1"},
        {"einsum('ii', f1x5)", "the sides of a diagonal"},
        {"multinomial(f4, 5)", "without replacement"},
        {"amax(f0x3, 0)", "dimension 0, which is empty"},
        {"nonzero(f5)", "depends on the data, and a plan fixes every size [unsupported]"},
        {"unique(f5)", "unique has a result whose size"},
        {"vstack(f5x4)", "must be a list of tensors"},
        {"prod(f5x4, [0, 1])", "`dim` of prod must be an integer"},
        {"argmax(b5)", "takes no bool"},
        {"index(f5, [b5])", "depends on the data"},
        {"unsqueeze(f1x1x1x1x1x1x1x1, 0)", "8 dimensions per tensor [limit]"},
        {"expand(f1, [2 ** 40, 2 ** 40])", "2^62 bytes per tensor [limit]"},
        {"diff(f5, 1000000)", "64 deep [limit]"},
        {"unbind(f1000000000)", "results [limit]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Builder builder = new_builder(arena);
        Example example;
        cr_assert_not(example_apply(&builder, cases[i].call, &example), "%s", cases[i].call);
        assert_contains(diag_text(builder.diag), cases[i].expected);
    }
}

Test(calls, an_error_inside_a_definition_points_at_the_call) {
    assert_contains(
        load_error(arena, "inputs: {x: [4, 6]}\nops:\n  - y = view(x, 5, 5)\noutputs: [y]\n"),
        "plan.yaml:3:9: error: in view, reshape cannot turn [4, 6] into [5, 5]");
}

Test(calls, no_fixed_row_is_counted_from_the_end_of_a_run_time_size) {
    assert_contains(load_error(arena,
                               "dims: {N: {max: 9}}\n"
                               "inputs: {i: {shape: [2], dtype: i64}, w: [N, 4]}\n"
                               "ops: ['y = embedding(i, w, padding_idx=-1)']\noutputs: [y]\n"),
                    "[unsupported]");
}

Test(calls, alike_ones_share_a_pointer) {
    Builder builder = new_builder(arena);
    const Call *first = call_of(&builder, "pad(f5, [1, 1], value=2)");
    cr_assert_eq(call_of(&builder, "F.pad(f5, pad=(1, 1), mode='constant', value=2)"), first);
    cr_assert_neq(call_of(&builder, "pad(f5, [1, 1], value=3)"), first);
    cr_assert_neq(call_of(&builder, "pad(i5, [1, 1], value=2)"), first);
    cr_assert_eq(call_of(&builder, "view(f6, 2, 3)"), call_of(&builder, "view(f6, [2, 3])"));
}

Test(calls, a_tensor_that_lends_its_type_is_no_input) {
    Builder builder = new_builder(arena);
    const Call *cast = call_of(&builder, "type_as(i5, f3)");
    cr_assert_str_eq(cast->op_name, "type_as");
    cr_assert_eq(cast->rule->input_count, 1);
    cr_assert_eq(call_of(&builder, "zeros_like(f5)")->rule->input_count, 0);
}

Test(calls, matrix_work_is_two_for_each_multiply_add) {
    static const struct {
        const char *call;
        double flops;
    } cases[] = {
        {"linear(f3x5x4, f6x4, f6)", 2 * 3 * 5 * 4 * 6},
        {"einsum('ij,jk,kl', f2x3, f3x4, f4x5)", 2 * 2 * 3 * 4 + 2 * 2 * 4 * 5},
        {"conv1d(f2x4x7, f6x2x3, groups=2)", 2 * 2 * 6 * 5 * 2 * 3},
        {"scaled_dot_product_attention(f4x5x3, f2x7x3, f2x7x2, is_causal=true, enable_gqa=true)",
         2 * 4 * 5 * 7 * (3 + 2)},
        {"scaled_dot_product_attention_backward(f5x2, f5x3, f7x3, f7x2)", 4 * 5 * 7 * (3 + 2)},
        {"grouped_mm(f7x4, f3x4x5, i3)", 2 * 7 * 4 * 5},
        {"mul(f5, f5)", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Builder builder = new_builder(arena);
        cr_expect_eq(call_of(&builder, cases[i].call)->rule->matmul_flops, cases[i].flops, "%s",
                     cases[i].call);
    }
}

Test(calls, an_op_that_is_not_linear_refuses_complex_numbers) {
    static const char *const calls[] = {"sin(z5)",
                                        "amax(z5)",
                                        "prod(z5)",
                                        "eq(z5, 0)",
                                        "long(z5)",
                                        "pad(z5, [1, 1], value=2)",
                                        "norm(f5, dtype='c64')"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        Builder builder = new_builder(arena);
        cr_assert_not(example_apply(&builder, calls[i], &(Example){0}), "%s", calls[i]);
        assert_contains(diag_text(builder.diag), "takes no complex numbers");
    }
    assert_contains(
        load_error(arena, "mesh: {p: 2}\ninputs: {x: {shape: [2], dtype: c64, layout: P(max)}}\n"
                          "ops: [y = -x]\noutputs: [y]\n"),
        "but not P(max)");
}
