// `--target jax`, as far as it can be tested without JAX: see run.py for the rest.
#include "driver/plan.h"
#include "front/load.h"
#include "jax/jax.h"
#include "jax/spec.h"
#include "schedule/check.h"
#include "support/load.h"
#include "support/random_plan.h"
#include "support/scratch.h"
#include "verify/verify.h"

#include <criterion/criterion.h>

static Arena *arena;

static void set_up(void) {
    arena = arena_new();
}

static void tear_down(void) {
    arena_free(arena);
}

TestSuite(jax, .init = set_up, .fini = tear_down);

static const Plan *planned(Diag *diag, const char *text) {
    const Job *job = job_load_text(arena, diag, "plan.yaml", text, strlen(text),
                                   &(LoadOptions){.framework = &framework_jax});
    return job ? plan_job(job, diag) : NULL;
}

// The module, or else the error.
static const char *outcome_of(const char *text) {
    Diag diag = {.arena = arena};
    Text module = {.arena = arena};
    const Plan *plan = planned(&diag, text);
    return plan && jax_write_module(&module, plan, &diag) ? module.at : diag_text(&diag);
}

static const char *with_mlp(const char *rest) {
    return arena_format(arena,
                        "mesh: {dp: 2, tp: 4}\n"
                        "dims: {B: 4096, D: 1024}\n"
                        "inputs: {x: [B, D]}\n"
                        "params: {up: [4 * D, D], down: [D, 4 * D], odd: [6]}\n"
                        "ops:\n"
                        "  - n = tanh(x)\n"
                        "  - y = linear(gelu(linear(n, up)), down)\n"
                        "  - loss = sum(y * y)\n"
                        "outputs: [loss]\n%s",
                        rest);
}

Test(jax, steers_a_tensor_and_its_gradient) {
    const char *module = outcome_of(with_mlp("backward: loss\n"
                                             "layouts:\n"
                                             "  x: ((dp, tp), None)\n"
                                             "  y: ((dp, tp), None)\n"
                                             "  up: ((tp, dp), None)\n"
                                             "  down: (dp, tp)\n"
                                             "fsdp: [dp]\n"));
    assert_contains(module, "\"up.grad\": P((\"tp\", \"dp\")),");
    assert_contains(module, "\"up\": ([P((\"tp\", \"dp\")), P(\"tp\")], [P((\"tp\", \"dp\"))]),");
    assert_contains(module, "\"y\": ([P((\"dp\", \"tp\"))], [P((\"dp\", \"tp\")), P(\"dp\")]),");
    assert_lacks(module, "~");
}

Test(jax, refuses_what_it_cannot_do_and_says_what_is_nearest) {
    static const char *const cases[][2] = {
        {"layouts: {up: {tp: 'SS(0,2)'}}", "nearest that it can is [R, S(0)]"},
        {"layouts: {odd: [S(0), S(0)]}", "nearest that it can is [S(0), R]"},
        {"layouts: {y: [S(0), P(sum)]}", "nearest that it can is [S(0), R]"},
        {"layouts: {up: {dp: On(0)}}", "nearest that it can is [R, R]"},
        {"pipeline: dp", "cannot run a pipeline"},
        {"ranks: [7, 6, 5, 4, 3, 2, 1, 0]", "cannot follow `ranks`"},
        {"backward: {loss: loss, dtype: f64}", "the parameter's type, f32"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(outcome_of(with_mlp(cases[i][0])), cases[i][1]);
    assert_lacks(outcome_of(with_mlp("ranks: [0, 1, 2, 3, 4, 5, 6, 7]")), "cannot follow");
}

Test(jax, gathers_a_fused_weight_only_where_that_is_cheaper) {
    for (int tokens = 8; tokens <= 1 << 16; tokens <<= 13) {
        const char *module =
            outcome_of(arena_format(arena,
                                    "mesh: {tp: 4}\n"
                                    "inputs: {x: [%d, 1024]}\n"
                                    "params: {w: [8192, 1024]}\n"
                                    "ops: ['a, b = chunk(linear(x, w), 2, -1)', y = a * b]\n"
                                    "outputs: [y]\n"
                                    "layouts: {w: [S(0)]}\n",
                                    tokens));
        assert_contains(module, tokens > 8 ? "\"w\": ([P(\"tp\"), P()]" : "\"w\": ([P(\"tp\")]");
    }
}

// Each axis splits a random dimension or none, and a random few are partial instead.
static const Layout *random_layout(Layouts *layouts, const Shape *shape, Random *random,
                                   bool may_be_partial) {
    for (;;) {
        sg_placement at[SG_MAX_AXES] = {0};
        for (int axis = 0; axis < layouts->mesh->axis_count; axis++) {
            int dim = random_between(random, 0, shape->dim_count + may_be_partial);
            if (dim < shape->dim_count)
                at[axis] = (sg_placement){1 << random_between(random, 0, 2), 1, 1, .dim = dim};
            at[axis].reduction = dim > shape->dim_count ? SG_SUM : SG_COMPLETE;
        }
        const Layout *layout = layout_of(layouts, shape, at, NULL);
        if (layout && spec_of(layout, &(Spec){0}))
            return layout;
    }
}

// Whether the step only slices, only gathers, only reorders, or moves axes between two dimensions.
static bool is_one_collective(const Spec *from, const Spec *to) {
    int grown = 0, shrunk = 0, reordered = 0, balance = 0;
    for (int d = 0; d < SG_MAX_DIMS; d++) {
        size_t a = strlen(from->dims[d]), b = strlen(to->dims[d]);
        bool is_prefix = strncmp(from->dims[d], to->dims[d], a < b ? a : b) == 0;
        if (!is_prefix && (a != b || strspn(from->dims[d], to->dims[d]) != a))
            return false;
        grown += b > a, shrunk += b < a, reordered += !is_prefix, balance += (int)b - (int)a;
    }
    return !!grown + !!shrunk + !!reordered == 1 ||
           (grown == 1 && shrunk == 1 && !reordered && !balance);
}

Test(jax, goes_between_any_specs_in_single_collectives) {
    sg_mesh mesh = {4, {2, 2, 2, 2}, .names = {"a", "b", "c", "d"}};
    Layouts layouts = {.arena = arena, .mesh = &mesh};
    const Shape *shape = shape_intern(arena, &(Map){0}, &(Shape){3, .dims = {64, 64, 64}});
    Random random = {1};
    for (int i = 0; i < 2000; i++) {
        const Layout *from = random_layout(&layouts, shape, &random, true);
        const Layout *to = random_layout(&layouts, shape, &random, false);
        const char *move =
            arena_format(arena, "%s to %s", layout_text(arena, from), layout_text(arena, to));
        Specs specs = specs_between(arena, from, to);
        Spec goal;
        spec_of(to, &goal);
        cr_assert_arr_eq(&specs.at[specs.count - 1], &goal, sizeof goal, "%s", move);
        for (size_t step = 1; step < specs.count; step++)
            cr_assert(is_one_collective(&specs.at[step - 1], &specs.at[step]), "%s", move);
    }
}

// Few random pins are PartitionSpecs, so the planner chooses instead.
Test(jax, random_plans_verify_and_have_a_module) {
    int made = 0;
    for (int seed = 0; seed < 60; seed++) {
        PlanRecipe recipe = {.most_ops = 8,
                             .most_axes = 3,
                             .scale = 1,
                             .backward = seed % 2,
                             .extras = seed % 3 == 0,
                             .whole_step = seed % 5 < 2};
        const char *text = random_plan(arena, &(Random){(uint64_t)seed}, recipe);
        if (seed % 4)
            text = arena_format(arena, "%s  \"**\": auto\n", text);
        Diag diag = {.arena = arena};
        Text report = {.arena = arena};
        const Plan *plan = planned(&diag, text);
        const char *said = plan ? "" : diag_text(&diag);
        cr_assert(plan || strstr(said, "jax cannot") || strstr(said, "would have to move") ||
                      strstr(said, "does not fit"),
                  "%s%s", text, said);
        if (!plan)
            continue;
        cr_assert_null(plan_check(plan), "%s", text);
        cr_assert_eq(verify_plan(plan, &(VerifyOptions){0}, &diag, &report), VERIFY_AGREES, "%s%s",
                     text, text_string(&report));
        cr_assert(jax_write_module(&report, plan, &diag));
        made++;
    }
    cr_assert_geq(made, 20, "only %d", made);
}
