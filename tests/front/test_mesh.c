#include "pinned.h"
#include "support/fixture.h"
#include "support/scratch.h"

ARENA_SUITE(mesh);

#define ONE_TENSOR "inputs: {x: [48, 24]}\noutputs: [x]\n"
#define TEN_AXES "mesh: {a: 1, dp: 2, b: 1, c: 1, d: 1, e: 1, f: 1, g: 1, tp: 4, h: 1}\n"

static const char *axes_of(const Job *job) {
    const sg_mesh *mesh = &job->target->mesh;
    Text text = {.arena = arena};
    for (int axis = 0; axis < mesh->axis_count; axis++)
        text_format(&text, "%s%s=%d", axis ? "," : "", mesh->names[axis], mesh->sizes[axis]);
    return text_string(&text);
}

static const char *mesh_of(const char *keys) {
    return axes_of(load_plan(arena, arena_format(arena, ONE_TENSOR "%s", keys)));
}

Test(mesh, goes_without_its_axes_of_size_one_only_if_it_has_too_many) {
    cr_expect_str_eq(mesh_of(TEN_AXES), "dp=2,tp=4");
    cr_expect_str_eq(mesh_of("mesh: {a: 1, b: 2, c: 1, d: 1, e: 1, f: 1, g: 1, h: 1}"),
                     "a=1,b=2,c=1,d=1,e=1,f=1,g=1,h=1");
    cr_expect_str_eq(mesh_of("mesh: {a: 2, b: 2, c: 2, d: 2, e: 2, f: 2, g: 2, z: 1, h: 2}"),
                     "a=2,b=2,c=2,d=2,e=2,f=2,g=2,h=2");
}

Test(mesh, an_axis_that_it_goes_without_may_be_named_anywhere) {
    static const char *const layouts[] = {"((a, tp, h, dp), b)",
                                          "P(('tp', 'c', 'dp'),)",
                                          "{dp: SS(0,4), tp: S(0, block=a), h: S(1)}",
                                          "[S(1), SS(0,4), R, R, R, R, R, R, S(0), P(sum)]",
                                          "RS(0)[2]RRRRRS(0)[0]S(0)[1]R",
                                          "[SS(0,4), S(0)]"};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        Job *job = load_plan(
            arena, arena_format(arena, ONE_TENSOR TEN_AXES "layouts:\n  x: %s", layouts[i]));
        cr_expect_str_eq(pinned(job, "x"), "[SS(0,4), S(0)]", "%s", layouts[i]);
    }
    Job *job =
        load_plan(arena, TEN_AXES
                  "params: {w: [4, 4]}\nops: [loss = sum(w * w)]\noutputs: loss\nbackward: loss\n"
                  "styles: {h: {w: colwise}}\nfsdp: [a, tp]\npipeline: b\n"
                  "optimizer: {kind: sgd, shard: [c]}\nhardware: {links: {d: {latency: 1}}}");
    cr_expect_eq(job->constraints.fsdp, 2);
    cr_expect_eq(job->constraints.pipeline.axis, -1);
    cr_expect_str_eq(pinned(job, "w"), "none");
}

Test(mesh, an_axis_of_minus_one_takes_the_remaining_ranks) {
    cr_expect_str_eq(mesh_of("mesh: {dp: -1, tp: 2}\nranks: [0, 1, 2, 3, 4, 5]"), "dp=3,tp=2");
    cr_expect_str_eq(
        mesh_of("mesh: {tp: T, dp: D}\ndims: {N: dp, D: -1, T: 2}\nranks: [[0, 1], [2, 3]]"),
        "tp=2,dp=2");
}

Test(mesh, lists_keep_their_order_through_includes) {
    cr_expect_str_eq(mesh_of("mesh: [tp: 4, dp: 2]"), "tp=4,dp=2");
    Scratch scratch = scratch_new();
    scratch_write(&scratch, "a.json",
                  "{\"layouts\": [[\"x\", \"RR\"], [\"**\", \"S(0)R\"]], "
                  "\"mesh\": [[\"tp\", 4], [\"dp\", 2]]}");
    scratch_write(&scratch, "b.yaml", "include: a.json\nlayouts: {y: {dp: S(1)}}");
    scratch_write(&scratch, "c.yaml",
                  "include: b.yaml\ninputs: {x: [4, 4], y: [4, 4], z: [4, 4]}\noutputs: x\n"
                  "layouts:\n- z: RS(0)\n- z: {tp: S(1)}");
    Job *job = job_load(arena, &(Diag){.arena = arena}, scratch_path(&scratch, "c.yaml"),
                        &(LoadOptions){0});
    cr_assert(job);
    cr_expect_str_eq(axes_of(job), "tp=4,dp=2");
    cr_expect_str_eq(pinned(job, "x"), "[S(0), R]");
    cr_expect_str_eq(pinned(job, "y"), "[S(0), S(1)]");
    cr_expect_str_eq(pinned(job, "z"), "[S(1), S(0)]");
    scratch_free(&scratch);
}

Test(mesh, mistakes_name_their_cause) {
    static const Refusal refusals[] = {
        {"mesh: {dp: -1}", {"does not say how many", "-D dp="}},
        {"mesh: {dp: -2}\nranks: [0, 1]", {"at least 1"}},
        {"mesh: {dp: -1, tp: -1}\nranks: [0, 1]", {"cannot be -1 too"}},
        {"mesh: {tp: dp, dp: -1}\nranks: [0]", {"depend on it"}},
        {"mesh: {dp: -1, tp: dp}\nranks: [0]", {"cycle"}},
        {"mesh: {dp: -1, tp: 2}\nranks: [0, 1, 2]", {"2 devices, which does not divide 3"}},
        {"mesh: [dp: 2, dp: 2]", {"the axis `dp` twice"}},
        {"mesh: [dp=2]", {"colon and then a space"}},
        {"layouts: [[x, R, R]]", {"[key, value]"}},
        {TEN_AXES "layouts: {x: [R, R, R]}", {"the mesh has 10 axes"}},
        {TEN_AXES "layouts: {x: (a, a)}", {"`a` twice"}},
        {TEN_AXES "layouts: {x: {a: Q}}", {"unknown placement"}},
    };
    assert_plans_refused(ONE_TENSOR, refusals, COUNT_OF(refusals));
}
