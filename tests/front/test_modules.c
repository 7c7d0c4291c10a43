#include "support/fixture.h"
#include "support/load.h"
#include "support/scratch.h"

ARENA_SUITE(modules);

#define SCALE                                                                                      \
    "dims: {D: 4, E: 2 * D}\ninputs: {x: [4]}\noutputs: [y]\nmodules:\n"                           \
    "  scale: {inputs: [x], params: {w: [4], spare: [D, E]}, ops: [y = relu(x * w)], outputs: "    \
    "[y]}\n"

Test(modules, intermediates_are_numbered_within_their_statement) {
    const Job *job = load_plan(arena, "inputs: {x: [4]}\noutputs: [b]\n"
                                      "ops: [a = -relu(x) + x, b, c = chunk(a * 2, 2), d = c]");
    cr_expect_str_eq(tensor_named(job, "a~1")->producer->call->op_name, "relu");
    cr_expect_str_eq(tensor_named(job, "a~2")->producer->call->op_name, "neg");
    cr_expect_str_eq(tensor_named(job, "b~1")->producer->call->op_name, "mul");
    cr_expect_str_eq(tensor_named(job, "d")->name, "c");
    cr_expect_eq(job->graph->ops.count, 5);
}

Test(modules, an_instance_takes_the_name_of_its_first_result) {
    const Job *job = load_plan(arena, SCALE "ops: [s = scale(-x), y = s + s.w]");
    cr_expect_eq(tensor_named(job, "s"), tensor_named(job, "s.y"));
    cr_expect_eq(tensor_named(job, "s.x"), tensor_named(job, "s~1"));
    cr_expect_eq(tensor_named(job, "s.w")->role, SG_PARAM);
    cr_expect_eq(tensor_named(job, "y")->producer->operands[1], tensor_named(job, "s.w"));
}

Test(modules, repeats_pass_their_outputs_on) {
    const Job *job =
        load_plan(arena, SCALE "ops: [y = scale(x=x, repeat=D - 1), none = scale(x, repeat=0)]");
    cr_expect_eq(tensor_named(job, "y.2.x"), tensor_named(job, "y.1.y"));
    cr_expect_eq(tensor_named(job, "y"), tensor_named(job, "y.2"));
    cr_expect_eq(tensor_named(job, "none"), tensor_named(job, "x"));
    cr_expect_eq(job->graph->ops.count, 6);
}

Test(modules, keywords_set_dims_in_nested_calls_but_not_derived_ones) {
    const Job *job =
        load_plan(arena, SCALE "  outer: {inputs: [x], ops: [in = scale(x)], outputs: [in]}\n"
                               "ops: [a = outer(x, D=D + 1), y = outer(a)]");
    cr_expect_str_eq(shape_text(arena, tensor_named(job, "a.in.spare")->shape), "[5, 8]");
    cr_expect_str_eq(shape_text(arena, tensor_named(job, "y.in.spare")->shape), "[4, 8]");
}

Test(modules, tensors_hide_dims_and_modules_hide_ops) {
    const Job *job =
        load_plan(arena, SCALE "  gelu: {inputs: [D], ops: [y = F.gelu(D) + D], outputs: [y]}\n"
                               "ops: [gelu = gelu(x), y = gelu]");
    cr_expect_eq(tensor_named(job, "gelu.y")->producer->operands[1], tensor_named(job, "x"));
}

Test(modules, takes_values_as_pytorch_code_spells_them) {
    const Job *job =
        load_plan(arena, "inputs: {x: [4], m: {shape: [4], dtype: bool}}\noutputs: [y]\nops:\n"
                         "- a = masked_fill(x, m, float('-inf'))\n"
                         "- b = torch.masked_fill(a, m, -torch.inf)\n"
                         "- y = softmax(b / math.sqrt(4), dim=-1, dtype=torch.float64)");
    cr_expect_eq(tensor_named(job, "y")->dtype, SG_F64);
    cr_expect_eq(tensor_named(job, "a")->producer->call, tensor_named(job, "b")->producer->call);
}

Test(modules, a_custom_op_is_one_op_for_each_set_of_dims) {
    const Job *job = load_plan(
        arena, SCALE "  project: {inputs: [x], params: {w: [N, 4]}, rule: 'k, n k -> n; sum k',\n"
                     "            ops: [h = relu(x), y = linear(h, w)], outputs: [y]}\n"
                     "  opaque: {inputs: [x], rule: 'a -> a', outputs: [out]}\n"
                     "ops: [a = project(x, N=4), b = project(a, N=4), c = project(b, N=6), y = "
                     "opaque(c, eps=1)]");
    cr_expect_eq(job->graph->ops.count, 4);
    cr_expect_eq(job->graph->ops.at[0]->call, job->graph->ops.at[1]->call);
    cr_expect_eq(tensor_named(job, "c.y")->producer->operands[1], tensor_named(job, "c.w"));
    cr_expect_eq(tensor_named(job, "y.out")->shape->dims[0], 6);
    cr_expect_null(map_find_name(&job->graph->names, "a.h"));
}

Test(modules, each_state_gets_a_next_value_of_its_own) {
    const Job *job = load_plan(arena, "inputs: {x: [4]}\nstate: {a: [4], b: [4], c: [4]}\n"
                                      "ops: [y = a + x]\nupdates: {a: y, b: y, c: x}\noutputs: y");
    cr_expect_eq(tensor_named(job, "a")->update, tensor_named(job, "y"));
    cr_expect_eq(tensor_named(job, "b")->update->producer->operands[0], tensor_named(job, "y"));
    cr_expect_eq(tensor_named(job, "c")->update->producer->operands[0], tensor_named(job, "x"));
}

Test(modules, mistakes_are_shown_where_they_are) {
    static const Refusal refusals[] = {
        {"ops: [y = scael(x)]", {"6:11:", "did you mean `scale`?"}},
        {"ops: [y = relu(scale(x))]", {"6:16:", "whole right side"}},
        {"ops: [y = scale(x, x)]", {"too many arguments for scale(x)"}},
        {"ops: [y = scale()]", {"too few"}},
        {"ops: [y = scale(3)]", {"must be a tensor"}},
        {"ops: [y = scale(x, repaet=2)]", {"6:20:", "did you mean `repeat`?"}},
        {"ops: [y = scale(x, repeat=-1)]", {"at least 0"}},
        {"ops: [y = scale(x, D=1, D=2)]", {"given twice"}},
        {"ops: [y, z = scale(x)]", {"2 names for 1 result"}},
        {"ops: [y = scale(x), y = scale(y)]", {"`y` already names a tensor"}},
        {"ops: [y = z, z = -x]", {"statements run in order"}},
        {"ops: [y = D]", {"`dims`"}},
        {"ops: [y = x.sum()]", {"sum(x, ...)"}},
        {"ops: [z = -x]", {"3:11:", "unknown tensor `y`"}},
        {"ops:\n- y = relu(\n     -xx)", {"8:7:", "did you mean `x`?"}},
        {"ops:\n- |\n  y = relu(  # why\n    xx)", {"9:5:"}},
        {"ops:\n- 'y = relu(xx)'", {"7:13:"}},
        {"ops:\n- y: relu(x)", {"names = expression"}},
        {"ops: [h = chunk(x, 1), z = cat((h, h), 0), y = scale(z, repeat=2)]",
         {"5:", "in `y.0`, an instance of `scale`"}},
        {"  m: {inputs: [a], ops: [y = a + x], outputs: [y]}\nops: [y = m(x)]",
         {"pass `x` as an input"}},
        {"  m: {inputs: [a], outputs: [a, a]}\nops: [y, z = m(x, repeat=2)]", {"cannot repeat"}},
        {"  m: {inputs: [a], ops: [y = m(a)], outputs: [y]}\nops: [y = m(x)]", {"calls itself"}},
        {"  m: {inputs: [a], rule: 'a -> a', ops: [y = scale(a)], outputs: [y]}\nops: [y = m(x)]",
         {"[unsupported]"}},
        {"  m: {inputs: {a: [4]}, outputs: [a]}", {"only names"}},
        {"  m: {inputs: [a]}", {"6:3:", "no `outputs`"}},
        {"ops: [y = -x]\nupdates: {x: y}", {"only state"}},
        {"ops: [y = -x]\nstate: {s: [5]}\nupdates: {s: y}", {"f32 [4]", "f32 [5]"}},
        {"params: {x: [4]}", {"already names"}},
        {"params: {w: [[[4]]]}", {"not a list"}},
        {"params: {w: [1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]}", {"limit of 8", "[limit]"}},
        {"  m: {inputs: 'a, b', outputs: [a]}", {"not a name"}},
        {"params: {w: 4}", {"list of sizes"}},
        {"params: {w~1: [4]}", {"`~`"}},
        {"params: {w: {dtype: f16}}", {"needs a shape"}},
        {"params: {w: {shape: [], range: [1, 1]}}", {"`range`"}},
    };
    assert_plans_refused(SCALE, refusals, COUNT_OF(refusals));
}

// Each of `m1` to `mN` calls the module below it once or twice, with these keywords.
static const char *tower(int height, const char *calls[2], const char *top) {
    Text text = {.arena = arena};
    text_add(&text, "dims: {N: 1}\ninputs: {x: [4]}\noutputs: [y]\nmodules:\n"
                    "  m0: {inputs: [x], ops: [y = -x], outputs: [y]}\n");
    for (int i = 0; i < height; i++) {
        text_format(&text, "  m%d: {inputs: [x], outputs: [y], ops: [y = m%d(x%s)", i + 1, i,
                    calls[0]);
        if (calls[1])
            text_format(&text, ", z = m%d(x%s)", i, calls[1]);
        text_add(&text, "]}\n");
    }
    text_format(&text, "ops: [y = m%d(x%s)]", height, top);
    return text_string(&text);
}

Test(modules, a_plan_past_a_limit_is_refused_before_it_is_expanded) {
    const char *plans[] = {
        tower(0, NULL, ", repeat=2_000_001"),
        tower(7, (const char *[]){", repeat=10", NULL}, ""),
        tower(3, (const char *[]){", repeat=N", NULL}, ", N=2 ** 40"),
        tower(60, (const char *[]){"", ""}, ""),
        tower(60, (const char *[]){", N=N + 1, repeat=N", ", N=N + 2"}, ""),
    };
    for (size_t i = 0; i < COUNT_OF(plans); i++)
        assert_contains(load_error(arena, plans[i]), "2 million ops");
    assert_contains(load_error(arena, SCALE "  idle: {inputs: [x], outputs: [x]}\n"
                                            "ops: [y = idle(x, repeat=10 ** 12)]"),
                    "[limit]");
}

Test(modules, nest_64_deep) {
    const char *once[] = {"", NULL};
    cr_expect_eq(load_plan(arena, tower(63, once, ""))->graph->ops.count, 1);
    assert_contains(load_error(arena, tower(64, once, "")), "limit of 64");
}
