#include "pinned.h"
#include "support/fixture.h"

ARENA_SUITE(pins);

#define ONE_TENSOR "mesh: {dp: 2, tp: 4}\ninputs: {x: [48, 24]}\noutputs: [x]\nlayouts:\n"

Test(pins, every_spelling_means_its_layout) {
    static const char *const spellings[][2] = {
        {"R", "[R, R]"},
        {"(Replicate())", "[R, R]"},
        {"[s(-1), replicate]", "[S(1), R]"},
        {"S(0), P(product)", "[S(0), P(prod)]"},
        {"(Shard(dim=0), Partial())", "[S(0), P(sum)]"},
        {"'[torch.distributed.tensor.Shard(1), Partial(\"avg\")]'", "[S(1), P(avg)]"},
        {"(_StridedShard(dim=0, sf=4), Shard(dim=0))", "[SS(0,4), S(0)]"},
        {"{tp: StridedShard(1, split_factor=tp - 1)}", "[R, SS(1,3)]"},
        {"{tp: S(0, block=5)}", "[R, S(0, block=5)]"},
        {"{tp: S(0, copies=2, partial=sum)}", "[R, S(0, copies=2, partial=sum)]"},
        {"{tp: S(0, parts=(32, 8, 8), copies=(1, 2, 2))}",
         "[R, S(0, parts=(32,8,8), copies=(1,2,2))]"},
        {"[S(0, INNER=TRUE), S(0)]", "[SS(0,4), S(0)]"},
        {"[S(0, inner=true), S(1)]", "[S(0), S(1)]"},
        {"(tp, dp)", "[S(1), S(0)]"},
        {"(('dp', 'tp'), 'None')", "[S(0), S(0)]"},
        {"(None, (tp, dp))", "[SS(1,4), S(1)]"},
        {"[null, [tp, dp]]", "[SS(1,4), S(1)]"},
        {"[[tp, dp], null]", "[SS(0,4), S(0)]"},
        {"S(0)R", "[S(0), R]"},
        {"[RS(1)]", "[R, S(1)]"},
        {"RR", "[R, R]"},
        {"P(max)S(-1)", "[P(max), S(1)]"},
        {"_S(0, 4)S(0)[0]", "[SS(0,4), S(0)]"},
        {"S(0)[0]S(0)[1]", "[S(0), S(0)]"},
        {"Spec(f32[48, 24](S(0)[1]S(0)[0]))", "[SS(0,4), S(0)]"},
        {"Spec(bf16[48, 24](RMaskP(sum, torch.Size([8, 4]), 0)))", "[R, P(sum)]"},
        {"Spec(S(1)R on (48, 24))", "[S(1), R]"},
        {"Spec((Partial(sum), Shard(dim=1)) on (48, 24))", "[P(sum), S(1)]"},
        {"DTensorSpec(mesh=DeviceMesh((dp=2, tp=4), 'cpu'), placements=(Replicate(), "
         "Shard(dim=0)), "
         "tensor_meta=None)",
         "[R, S(0)]"},
        {"[R, _Partial(reduce_op=RedOpType.MAX)]", "[R, P(max)]"},
        {"PartitionSpec('tp',)", "[R, S(0)]"},
        {"jax.P(None, ('tp', 'dp'))", "[SS(1,4), S(1)]"},
        {"P(tp)", "[R, S(0)]"},
        {"PS('dp')", "[S(0), R]"},
        {"P()", "[R, R]"},
        {"P(None,)", "[R, R]"},
        {"P('dp', unreduced={'tp'})", "[S(0), P(sum)]"},
        {"P(unreduced=frozenset({'dp'}), reduced={'tp'})", "[P(sum), R]"},
        {"\"NamedSharding(mesh=Mesh('dp': 2, 'tp': 4), spec=P('dp',), memory_kind=device)\"",
         "[S(0), R]"},
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        for (int printed = 0; printed < 2; printed++) {
            Job *job =
                load_plan(arena, arena_format(arena, ONE_TENSOR "  x: %s", spellings[i][printed]));
            cr_expect_str_eq(pinned(job, "x"), spellings[i][1], "%s gives %s",
                             spellings[i][printed], pinned(job, "x"));
        }
    }
}

Test(pins, axes_may_be_named_as_placements_are) {
    Job *job = load_plan(
        arena, "mesh: {R: 2, S: 2}\ninputs: {a: [4, 4], b: [4, 4], c: [4], d: [4]}\noutputs: a\n"
               "layouts:\n  a: (S, R)\n  b: (R, R)\n  c: (R,)\n  d: R");
    cr_expect_str_eq(pinned(job, "a"), "[S(1), S(0)]");
    cr_expect_str_eq(pinned(job, "b"), "[R, R]");
    cr_expect_str_eq(pinned(job, "c"), "[S(0), R]");
    cr_expect_str_eq(pinned(job, "d"), "[R, R]");
}

Test(pins, an_axis_is_not_taken_for_joined_placements) {
    Job *job = load_plan(arena, "mesh: {PP: 2, RR: 2}\ninputs: {a: [4], b: [4]}\noutputs: a\n"
                                "layouts: {a: RR, b: [PP]}");
    cr_expect_str_eq(pinned(job, "a"), "[R, S(0)]");
    cr_expect_str_eq(pinned(job, "b"), "[S(0), R]");
}

Test(pins, an_unconstrained_dimension_leaves_the_unnamed_axes_to_the_planner) {
    const Pin *pin =
        tensor_named(load_plan(arena, ONE_TENSOR "  x: P(UNCONSTRAINED, 'tp')"), "x")->pin;
    cr_expect(pin->automatic == 1 && pin->fixed == 2 && pin->at[1].dim == 1);
}

Test(pins, mistakes_name_their_cause) {
    static const Refusal refusals[] = {
        {"  x: S(0)", {"has 1 placement, but the mesh has 2 axes"}},
        {"  x: [R, S(2)]", {"5:10:", "`x`, of shape [48, 24]"}},
        {"  x: [R, S(-3)]", {"no dimension -3"}},
        {"  x: [R, S(2 ** 32)]", {"[layout]"}},
        {"  x: [R, S(0, blok=2)]", {"did you mean `block`?"}},
        {"  x: [R, S(0, dim=1)]", {"given twice"}},
        {"  x: [R, S(0, block=0)]", {"at least 1"}},
        {"  x: [R, S(0, copies=3)]", {"5:10:", "[layout]"}},
        {"  x: [R, S(0, parts=(1, 2))]", {"[layout]"}},
        {"  x: [R, S(0, parts=(24, 24), copies=(1,))]", {"1 numbers for 2 parts"}},
        {"  x: [P(sum), P(max)]", {"5:15:", "[layout]"}},
        {"  x: [R, Shrad(0)]", {"did you mean `Shard`?"}},
        {"  x: [R, P(any)]", {"for bool tensors"}},
        {"  x: [R, P(avg)]\ndtype: i8", {"for floating-point tensors"}},
        {"  x: [R, On(0, 4)]", {"5:10:", "the axis `tp` has no coordinate 4"}},
        {"  x: [R, On(-5)]", {"no coordinate -5"}},
        {"  x: [R, On(2 ** 32)]", {"no coordinate 4294967296"}},
        {"  x: [R, On]", {"as in On(0)"}},
        {"  x: [R, On(k=1)]", {"no argument `k`"}},
        {"  x: On(0)", {"has 1 placement, but the mesh has 2 axes"}},
        {"  x: [R, P]", {"P(sum)"}},
        {"  x: [R, P('dp', None)]", {"PartitionSpec"}},
        {"  x: P('dp', None, None)", {"at most 2 entries"}},
        {"  x: P('pd')", {"did you mean `dp`?"}},
        {"  x: P(smu)", {"did you mean `sum`?"}},
        {"  x: P('dp', unreduced={'dp'})", {"`dp` twice"}},
        {"  x: S(0)P", {"5:10:", "P(sum)"}},
        {"  x: S(0)RR", {"has 3 placements"}},
        {"  x: Spec(f32[8](RS(2)))", {"5:19:", "no dimension 2"}},
        {"  x: (dp, pt)", {"did you mean `tp`?"}},
        {"  x: (dp)", {"needs 2 entries"}},
        {"  x: {tp=S(0)}", {"colon and then a space"}},
        {"  x:", {"expected a layout"}},
        {"  param x: R", {"matches no param", "role is `input`"}},
        {"  inputs x: R", {"only `param`, `input` or `state`"}},
        {"  x.grad: R", {"`backward`"}},
        {"  x~1: R", {"`~`"}},
    };
    assert_plans_refused(ONE_TENSOR, refusals, COUNT_OF(refusals));
}

#define LAYERS                                                                                     \
    "mesh: {dp: 2, tp: 4}\ninputs: {x: [8, 8]}\nmodules:\n"                                        \
    "  layer: {inputs: [x], params: {w: {shape: [8, 8], layout: [S(1), S(1)]}},\n"                 \
    "          ops: [y = relu(x @ w)], outputs: [y]}\n"                                            \
    "ops: [h = layer(x, repeat=3), loss = sum(h)]\noutputs: [loss]\n"

Test(pins, later_ones_win_axis_by_axis_through_any_name) {
    Job *job = load_plan(arena, LAYERS
                         "layouts:\n  h: [S(0), S(1)]\n  h.2.y: {tp: auto}\n"
                         "  param **: {dp: S(7)}\n  h.*.w: {dp: S(0)}\n  h.{2..9}.w: {tp: R}");
    cr_expect_str_eq(pinned(job, "h.0.w"), "[S(0), S(1)]");
    cr_expect_str_eq(pinned(job, "h.2.w"), "[S(0), R]");
    cr_expect_eq(tensor_named(job, "h.0.w")->pin, tensor_named(job, "h.1.w")->pin);
    const Pin *pin = tensor_named(job, "h")->pin;
    cr_expect(pin->fixed == 1 && pin->automatic == 2);
    cr_expect(pin->sources[0].line == 9 && pin->sources[1].line == 10);
    cr_expect_str_eq(pinned(job, "h.0.y"), "none");
}

Test(pins, one_on_the_input_of_a_module_makes_a_new_tensor) {
    Job *job = load_plan(arena, LAYERS "layouts:\n  h.1.x: [R, S(0)]\n  input **: {dp: S(0)}");
    cr_expect_eq(tensor_named(job, "h.0.x"), tensor_named(job, "x"));
    cr_expect_eq(tensor_named(job, "h.1.x")->producer->operands[0], tensor_named(job, "h.0.y"));
    cr_expect_str_eq(pinned(job, "h.1.x"), "[R, S(0)]");
    cr_expect_str_eq(pinned(job, "h.0.y"), "none");
}

Test(pins, an_unmatched_pattern_suggests_a_pattern) {
    static const Refusal refusals[] = {
        {"layouts: {g.*.w: R}", {"did you mean `h.*.w`?"}},
        {"layouts: {w: R}", {"did you mean `**.w`?"}},
        {"layouts: {'h.{3..5}.w': R}", {"matches no tensor"}},
    };
    assert_plans_refused(LAYERS, refusals, COUNT_OF(refusals));
}

Test(pins, only_a_pattern_that_ends_in_grad_matches_gradients) {
    Job *job = load_plan(
        arena, LAYERS
        "backward: loss\nlayouts:\n  '**.y*': R\n  param h.{0..1}.*.grad: [S(0), R]\n  h.2.**: R");
    cr_expect_str_eq(pinned(job, "h.1.w.grad"), "[S(0), R]");
    cr_expect_str_eq(pinned(job, "h.2.w.grad"), "none");
    cr_expect_str_eq(pinned(job, "h.2.y~1"), "none");
}

Test(pins, fsdp_defaults_to_the_axes_that_split_an_input) {
    cr_expect_eq(load_plan(arena, LAYERS "layouts: {x: [P(sum), S(1)]}")->constraints.fsdp, 2);
    cr_expect_eq(load_plan(arena, LAYERS "layouts: {x: [R, S(1)]}\nfsdp: dp")->constraints.fsdp, 1);
    cr_expect_eq(load_plan(arena, LAYERS "layouts: {x: [R, S(1)]}\nfsdp: []")->constraints.fsdp, 0);
}

Test(pins, the_command_line_takes_the_same_forms) {
    Job *job = job_new(arena);
    Diag diag = {.arena = arena};
    cr_assert(load_mesh(job, &diag, "a=2, b=3"));
    const Shape *shape = load_shape(job, &diag, "12,7");
    const char *forms[] = {"SS(0,b), S(0)", "[SS(0,3), S(0)]", "{a: SS(0,3), b: S(0)}",
                           "((b, a), None)"};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        cr_expect_str_eq(layout_text(arena, load_layout(job, &diag, shape, forms[i])),
                         "[SS(0,3), S(0)]");
    cr_expect_eq(load_shape(job, &diag, "")->dim_count, 0);
    cr_expect_eq(load_shape(job, &diag, "5")->dim_count, 1);
    cr_expect_null(load_layout(job, &diag, shape, "auto"));
    cr_expect(!load_mesh(job_new(arena), &diag, "2,3") &&
              !load_mesh(job_new(arena), &diag, "a=2,a=3"));
}
