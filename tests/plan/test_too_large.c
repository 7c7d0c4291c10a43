#include "plan/planned.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static const char LOWEST[] = "the lowest peak reached is ";

// `keys` has the dims B and D, and the mesh.
static Planned plan_block(const char *limit, const char *keys, const char *pins, const char *rule) {
    return try_planning("hardware: {%s}\n%s\n"
                        "modules:\n"
                        "  block:\n"
                        "    inputs: [x]\n"
                        "    params: {up: [4 * D, D], down: [D, 4 * D]}\n"
                        "    ops: ['y = x + linear(gelu(linear(x, up)), down)']\n"
                        "    outputs: [y]\n%s"
                        "inputs: {x: [B, D]}\n"
                        "ops: ['layers = block(x, repeat=8)', loss = mean(square(layers))]\n"
                        "outputs: [loss]\nbackward: loss\n"
                        "layouts:\n  x: {dp: S(0)}\n%s",
                        limit, keys, rule, pins);
}

static Planned plan_within(const char *limit, const char *keys, const char *pins) {
    return plan_block(limit, keys, pins, "");
}

static double lowest_peak(Planned refused) {
    assert_contains(refused.said, LOWEST);
    return strtod(strstr(refused.said, LOWEST) + strlen(LOWEST), NULL);
}

#define WIDE "mesh: {dp: 4}\ndims: {B: 4, D: 512}\n"
#define LONG "mesh: {dp: 4}\ndims: {B: 65536, D: 64}\n"
#define STAGED                                                                                     \
    "mesh: {pp: 4, dp: 1}\ndims: {B: 4096, D: 64}\nmicrobatches: 8\nrecompute: none\npipeline: "
#define WHOLE_WEIGHTS "    rule: 'b d!, f! d!, d! f! -> b d!'\n"
#define FSDP "  param **: {dp: S(0)}\n"

Test(too_large, speaks_in_the_unit_of_the_limit_and_rounds_up) {
    static const char *const cases[][2] = {{"memory: 10 MB", "10 MB"},
                                           {"memory: 0.01GiB", "0.01 GiB"},
                                           {"memory: 0.00001 TB", "1e-05 TB"},
                                           {"device: h100, memory: 1e6", "1000000 bytes"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Planned refused = plan_within(cases[i][0], WIDE "optimizer: adamw", "");
        const char *start = arena_format(refused.arena, "fits in %s; %s", cases[i][1], LOWEST);
        assert_contains(refused.said, start);
        assert_contains(refused.said, "holds optimizer ");
        const char *lowest = strstr(refused.said, start) + strlen(start);
        const char *limit =
            arena_string(refused.arena, lowest, (size_t)(strstr(lowest, " [") - lowest));
        cr_expect_str_eq(strchr(limit, ' '), strchr(cases[i][1], ' '));
        Planned fitted = plan_within(arena_format(refused.arena, "memory: %s", limit),
                                     WIDE "optimizer: adamw", "");
        cr_assert(fitted.plan, "%s", fitted.said);
        cr_expect_gt((double)fitted.plan->totals.peak_bytes,
                     0.99 * (double)fitted.plan->job->constraints.memory);
        arena_free(refused.arena);
        arena_free(fitted.arena);
    }
    Planned named = plan_within("device: a100-40gb", "mesh: {dp: 4}\ndims: {B: 4, D: 16384}", "");
    assert_contains(named.said, "fits in 36 GiB");
    assert_contains(named.said, "`layers.{0..7}.up` takes 32 GiB, as [R]");
    arena_free(named.arena);
}

Test(too_large, each_piece_of_advice_helps_and_is_not_given_again) {
    static const struct {
        const char *advice, *keys, *pins, *new_keys, *new_pins, *rule;
    } cases[] = {
        {"`shard: [dp]`", WIDE "optimizer: adamw", "", WIDE "optimizer: {kind: adamw, shard: [dp]}",
         "", ""},
        {"`shard: [node, dp]`",
         "mesh: {node: 4, dp: 2}\ndims: {B: 4, D: 512}\noptimizer: {kind: adamw, shard: [dp]}",
         "  param **: {node: R}\n",
         "mesh: {node: 4, dp: 2}\ndims: {B: 4, D: 512}\noptimizer: {kind: adamw, shard: [node, "
         "dp]}",
         "  param **: {node: R}\n", ""},
        {"`param **: {dp: auto}`", WIDE, "", WIDE, "  param **: {dp: auto}\n", ""},
        {"`param **: {dp: auto}`", WIDE, "  layers.*.up: R\n  layers.*.down: R\n", WIDE,
         "  layers.*.up: R\n  layers.*.down: R\n  param **: {dp: auto}\n", ""},
        {"`state **: {dp: auto}`", LONG "state: {cache: [65536, 4096]}", "",
         LONG "state: {cache: [65536, 4096]}", "  state **: {dp: auto}\n", ""},
        {"`regather: true`", WIDE "regather: false", FSDP, WIDE, FSDP, WHOLE_WEIGHTS},
        {"`recompute: auto`", LONG "recompute: none", "", LONG "recompute: auto", "", ""},
        {"`recompute: auto`", LONG "recompute: [layers.0]", "", LONG "recompute: [layers.*]", "",
         ""},
        {"`schedule: auto`", STAGED "{axis: pp, schedule: gpipe}", "", STAGED "pp", "", ""},
        {"`stages: auto`", STAGED "{axis: pp, stages: [layers.1, layers.2, layers.3]}", "",
         STAGED "pp", "", ""},
        {"lower `microbatches`", LONG "microbatches: 64", "", LONG, "", ""},
        {"rows of `x`", LONG, "", "mesh: {dp: 4}\ndims: {B: 4, D: 64}\nmicrobatches: 16384", "",
         ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Planned before = plan_block("memory: 1 kB", cases[i].keys, cases[i].pins, cases[i].rule);
        Planned after =
            plan_block("memory: 1 kB", cases[i].new_keys, cases[i].new_pins, cases[i].rule);
        assert_contains(before.said, cases[i].advice);
        assert_lacks(after.said, cases[i].advice);
        cr_expect_lt(lowest_peak(after), 0.8 * lowest_peak(before), "%s%s", before.said,
                     after.said);
        arena_free(before.arena);
        arena_free(after.arena);
    }
}

Test(too_large, advises_nothing_that_would_free_little) {
    Planned wide = plan_within("memory: 1 MB", WIDE "recompute: none\noptimizer: adamw", FSDP);
    cr_expect_str_eq(strstr(wide.said, "help:"), "help: use more ranks or smaller dims\n");
    Planned long_ = plan_within("memory: 1 MB", LONG "optimizer: adamw", "");
    assert_lacks(long_.said, "replicated");
    // Gradients that add up over micro-batches would take more than these save.
    Planned even =
        plan_within("memory: 1 MB", "mesh: {dp: 1}\ndims: {B: 512, D: 512}\nrecompute: none", "");
    assert_contains(even.said, "of activations is saved");
    assert_lacks(even.said, "rows of");
    Planned staged = plan_within(
        "memory: 1 MB",
        "mesh: {pp: 4, dp: 1}\ndims: {B: 1, D: 512}\noptimizer: adamw\npipeline: pp", "");
    assert_contains(staged.said, "that is at pp=");
    cr_expect_str_eq(strstr(staged.said, "help:"), "help: use more ranks or smaller dims\n");
    arena_free(staged.arena);
    arena_free(even.arena);
    arena_free(wide.arena);
    arena_free(long_.arena);
}
