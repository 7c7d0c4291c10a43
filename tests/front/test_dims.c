#include "support/fixture.h"
#include "support/load.h"
#include "support/scratch.h"

#include <math.h>
#include <string.h>

ARENA_SUITE(dims);

#define ONE_INPUT "inputs: {x: [N]}\noutputs: [x]\n"

static int64_t size_of(const char *dims) {
    const Job *job =
        load_plan(arena, arena_format(arena, ONE_INPUT "mesh: {tp: 4}\ndims:\n %s", dims));
    return tensor_named(job, "x")->shape->dims[0];
}

Test(dims, does_arithmetic_as_python_does) {
    cr_expect_eq(size_of("N: 10 + -7 // 2"), 6);
    cr_expect_eq(size_of("N: 7 / 2 * tp"), 14);
    cr_expect_eq(size_of("N: 2 ** 3 ** 2 + -2 ** 2"), 508);
    cr_expect_eq(size_of("N: 2 ** -1 * 1_0 + 1e1 + 0x10"), 31);
    cr_expect_eq(size_of("N: max(1, 2 // tp) + int(math.sqrt(17)) + ceil(0.5)"), 6);
    cr_expect_eq(size_of("N: (2 ** 59 + 1) * 3 / 3"), (INT64_C(1) << 59) + 1);
}

Test(dims, come_in_any_order_and_any_number) {
    Text chain = {.arena = arena};
    text_add(&chain, "N: d0\n");
    for (int i = 0; i < 20000; i++)
        text_format(&chain, " d%d: d%d + 1\n", i, i + 1);
    text_add(&chain, " d20000: tp");
    cr_expect_eq(size_of(text_string(&chain)), 20004);
    cr_expect_eq(size_of(arena_format(arena, "N: %s0", repeated(arena, "1+", 50000))), 50000);
}

Test(dims, refuses_what_has_no_value) {
    static const Refusal refusals[] = {
        {"dims: {N: 2 ** 63}", {"3:13:", "[limit]"}},
        {"dims: {N: (-9223372036854775807 - 1) // -1}", {"[limit]"}},
        {"dims: {N: 2 ** 61}", {"2^62 bytes"}},
        {"dims: {N: 1 // 0}", {"division by zero"}},
        {"dims: {N: 0 ** -1}", {"division by zero"}},
        {"dims: {N: (-1) ** 0.5}", {"real number"}},
        {"dims: {N: 5 / 2}", {"1:14:", "not 2.5"}},
        {"dims: {N: -1}", {"at least 0", "{max: 64}"}},
        {"dims: {N: M, M: N}", {"cycle"}},
        {"dims: {N: Mm, MM: 1}", {"did you mean `MM`?"}},
        {"dims: {N: zeros(3)}", {"expected a number"}},
        {"dims:\n  N: 50,257", {"without commas"}},
        {"dims: {N=4}", {"colon and then a space"}},
        {"dims: {N: 4}\nmesh: {N: 2}", {"is a mesh axis"}},
        {"dims: {N: {multiple_of: 2}}", {"needs a `max`"}},
        {"dims: {N: {max: 5, multiple_of: 2}}", {"not a multiple of 2"}},
        {"dims: {N: {max: 4, min: 5}}", {"above its max"}},
        {"dims: {B: {max: 8}, N: B - 2}", {"B - 2 can be as low as -1", "`min`"}},
        {"dims: {B: {max: 8}, N: B * 0.5}", {"must be whole", "[unsupported]"}},
        {"dims: {B: {max: 8}, N: 'min(B, 4)'}", {"B may be less or more than 4"}},
        {"dims: {B: {max: 2 ** 40}, N: B * B}", {"[limit]"}},
        {"dims: {A: {max: 8}, B: {max: 8}, N: {is: A + B, max: 1}}", {"never lies between"}},
        {"dims: {A: 8, B: 8, N: {is: A + B, max: 15}}", {"`N` is 16"}},
        {"dims: {B: {max: 8}, N: {is: 2 * B, max: 4}}", {"follows one run-time size"}},
        {"dims: {B: {max: 8}, N: {is: B + 1, multiple_of: 2}}", {"only a `min` and a `max`"}},
        {"dims: {B: {max: 8}, N: 3 * B // 2}", {"[unsupported]"}},
        {"dims: {N: {max: 8}}\nmesh: {dp: N}", {"[unsupported]"}},
    };
    assert_plans_refused(ONE_INPUT, refusals, COUNT_OF(refusals));
}

Test(dims, a_run_time_size_survives_exact_scaling) {
    const Job *job = load_plan(arena, ONE_INPUT
                               "mesh: {dp: 2}\ndims: {N: 6 * B / 2, B: {max: 8, multiple_of: dp}}");
    const Shape *shape = tensor_named(job, "x")->shape;
    cr_expect_eq(shape->dims[0], 24);
    cr_assert_eq(shape->varies[0]->table.terms->factor, 3);
    cr_expect_eq(job->graph->run_sizes.at[0]->multiple_of, 2);
}

static Job *load_with(Diag *diag, const char *define) {
    const char *text = ONE_INPUT "mesh: {dp: WORLD / tp, tp: 2}\ndims: {WORLD: 8, N: dp}";
    LoadOptions options = {0};
    PUSH(arena, options.defines, define);
    return job_load_text(arena, diag, "plan.yaml", text, strlen(text), &options);
}

Test(dims, a_define_reaches_what_depends_on_it) {
    Diag diag = {.arena = arena};
    cr_expect_eq(tensor_named(load_with(&diag, "tp=4"), "x")->shape->dims[0], 2);
    cr_expect_eq(load_with(&diag, "WORLD=tp * 16")->target->mesh.sizes[0], 16);
    cr_expect_eq(load_with(&diag, "N={max: 4}")->graph->run_sizes.count, 1);
    cr_expect(!load_with(&diag, "world=4") && !load_with(&diag, "tp") && !load_with(&diag, "tp=0"));
    assert_contains(diag_text(&diag), "did you mean `WORLD`?");
    assert_contains(diag_text(&diag), "NAME=VALUE");
    assert_contains(diag_text(&diag), "`tp` must be at least 1");
}

Test(dims, ranks_may_be_nested_and_need_not_start_at_zero) {
    const Job *job =
        load_plan(arena, ONE_INPUT "dims: {N: 1}\nmesh: {a: 2, b: 2}\nranks: [[8, 10], [9, 11]]");
    cr_expect_arr_eq(job->target->mesh.ranks, ((int[]){8, 10, 9, 11}), 4 * sizeof(int));
}

Test(dims, hardware_takes_units) {
    const Job *job =
        load_plan(arena, ONE_INPUT
                  "dims: {N: 40}\nmesh: {a: 2, b: 2}\nhardware:\n"
                  "  {flops: 1.5 PFLOPS, memory: N GiB, memory_bandwidth: 2TB/s, latency: 0,\n"
                  "   bandwidth: 400 Gb/s, links: {b: {latency: 2 µs, bandwidth: 2 * N}}}");
    const Hardware *hardware = &job->target->hardware;
    cr_expect_eq(hardware->flops[SG_F32], 1.5e15);
    cr_expect_eq(job->constraints.memory, INT64_C(40) << 30);
    cr_expect_eq(hardware->memory_bandwidth, 2e12);
    cr_expect(link_across(hardware, 1).bandwidth == 50e9 && link_across(hardware, 1).latency == 0);
    cr_expect(hardware->links[1].bandwidth == 80 &&
              fabs(hardware->links[1].latency - 2e-6) < 1e-15);
}

Test(dims, refuses_a_mesh_or_hardware_that_cannot_be) {
    static const Refusal refusals[] = {
        {"mesh: {a: 2 ** 40, b: 2 ** 40}", {"2^20", "[limit]"}},
        {"mesh: [2, 4]", {"`key: value` or [key, value]"}},
        {"mesh: {a: 2}\nranks: [1, 1]", {"lists 1 twice"}},
        {"mesh: {a: 2}\nranks: [0]", {"the mesh has 2"}},
        {"mesh: {a: 2}\nranks: [0, -1]", {"at least 0"}},
        {"hardware: {memory: 80 GB/s}", {"`GB/s` is not a unit of `memory`"}},
        {"hardware: {bandwidth: 100 gb/s}", {"letter case"}},
        {"hardware: {bandwidth: 0}", {"at least 1"}},
        {"hardware: {latency: -1 us}", {"at least 0"}},
        {"mesh: {tp: 2}\nhardware: {links: {pt: {}}}", {"did you mean `tp`?"}},
        {"strict: maybe", {"`true` or `false`"}},
    };
    assert_plans_refused(ONE_INPUT "dims: {N: 1}\n", refusals, COUNT_OF(refusals));
}

static const char *name_of(const char *path, const char *keys) {
    const char *text = arena_format(arena, ONE_INPUT "dims: {N: 1}\n%s", keys);
    return job_load_text(arena, &(Diag){.arena = arena}, path, text, strlen(text),
                         &(LoadOptions){0})
        ->name;
}

Test(dims, the_name_of_a_plan_is_an_identifier) {
    cr_expect_str_eq(name_of("a.b/llama-3.1 copy.yaml", ""), "llama_3_1_copy");
    cr_expect_str_eq(name_of("7b.yaml", ""), "plan_7b");
    cr_expect_str_eq(name_of(".yaml", ""), "plan_");
    cr_expect_str_eq(name_of("plan.yaml", "name: ../up"), "plan_up");
}
