// The examples again, with odd numbers and with run-time sizes: each call is refused, or it works.
#include "calls.h"
#include "schedule/plan.h"
#include "support/fixture.h"
#include "support/load.h"
#include "support/random.h"
#include "support/scratch.h"
#include "verify/verify.h"

#include <ctype.h>
#include <string.h>

ARENA_SUITE(variations);

enum { VARIATIONS_PER_CALL = 6, MOST_ELEMENTS = 2000 };

// Replaces one number of the arguments. Those in a tensor's name stay small.
static const char *vary(Arena *scratch, Random *random, const char *call) {
    static const char *const numbers[] = {"0",
                                          "1",
                                          "2",
                                          "4",
                                          "7",
                                          "9",
                                          "-1",
                                          "-3",
                                          "1.5",
                                          "inf",
                                          "nan",
                                          "None",
                                          "[]",
                                          "2147483647",
                                          "9223372036854775807",
                                          "(-9223372036854775807 - 1)"};
    const char *chosen = NULL;
    int seen = 0;
    for (const char *c = strchr(call, '('); *c; c++)
        if (isdigit((unsigned char)*c) && strchr("([ =fipbzx", c[-1]) &&
            !random_between(random, 0, seen++))
            chosen = c;
    if (!chosen)
        return call;
    int last = isalpha((unsigned char)chosen[-1]) ? 5 : (int)COUNT_OF(numbers) - 1;
    return arena_format(scratch, "%.*s%s%s", (int)(chosen - call), call,
                        numbers[random_between(random, 0, last)],
                        chosen + strspn(chosen, "0123456789."));
}

static bool is_small(const Graph *graph) {
    EACH (tensor, graph->tensors)
        for (int d = 0; d < (*tensor)->shape->dim_count; d++)
            if ((*tensor)->shape->dims[d] > MOST_ELEMENTS ||
                shape_numel((*tensor)->shape) > MOST_ELEMENTS)
                return false;
    return graph->ops.count < 300;
}

// With every input split along its first dimension. Values that the op is not defined on are the
// only excuse.
static void assert_runs(Builder *builder, const Example *example) {
    Graph *graph = builder->graph;
    static const Pin split = {.fixed = 1, .at = {{.pieces = 1, .block = 1, .copies = 1}}};
    EACH (input, example->inputs)
        (*input)->pin = (*input)->shape->dim_count ? &split : NULL;
    Plan *plan = plan_job(job_on(graph, (sg_mesh){1, {2}, {"a"}, NULL}), builder->diag);
    cr_assert(plan, "%s: %s", example->call, diag_text(builder->diag));
    Text report = {.arena = graph->arena};
    Verdict verdict = verify_plan(plan, &(VerifyOptions){0}, builder->diag, &report);
    const char *said = diag_text(builder->diag);
    cr_expect(verdict == VERIFY_AGREES || strstr(said, "NaN or infinite") ||
                  strstr(said, "out of range") || strstr(said, "probabilities"),
              "%s: %s%s", example->call, text_string(&report), said);
}

// Returns whether the call was accepted. A run-time size may be refused by the backward pass too.
static bool try_call(const char *call, RunSize *size) {
    Arena *scratch = arena_new();
    Builder builder = new_builder(scratch);
    if (size)
        run_size_add(&builder.graph->run_sizes, *size);
    Example example;
    Training training;
    bool accepted = example_apply(&builder, call, &example);
    if (accepted && is_small(builder.graph)) {
        accepted = add_training(&builder, &example, &training);
        cr_expect(accepted || size || builder.diag->list.at[0].tag == TAG_LIMIT, "%s: %s", call,
                  diag_text(builder.diag));
        if (accepted)
            assert_runs(&builder, &example);
    }
    cr_expect(accepted || !size || builder.diag->list.at[0].tag == TAG_UNSUPPORTED, "%s: %s", call,
              diag_text(builder.diag));
    cr_expect(accepted || builder.diag->list.count == 1, "%s: %s", call, diag_text(builder.diag));
    arena_free(scratch);
    return accepted;
}

Test(variations, a_call_with_odd_numbers_is_refused_or_works) {
    Strings calls = all_examples(arena);
    Random random = {1};
    size_t accepted = 0;
    EACH (call, calls)
        for (int i = 0; i < VARIATIONS_PER_CALL; i++)
            accepted += try_call(vary(arena, &random, *call), NULL);
    cr_assert_gt(accepted, calls.count);
    cr_assert_lt(accepted, calls.count * VARIATIONS_PER_CALL);
}

Test(variations, a_run_time_size_is_unsupported_or_works) {
    Strings calls = all_examples(arena);
    size_t accepted = 0;
    EACH (call, calls)
        for (int64_t max = 3; max <= 6; max++)
            if (strchr(*call, (int)('0' + max)))
                accepted += try_call(*call, &(RunSize){"N", max, 1, .min = 1}) +
                            try_call(*call, &(RunSize){"N", max, max % 2 ? 1 : 2, .min = 0});
    cr_assert_gt(accepted, calls.count);
    cr_assert(try_call("mse_loss(f5x6, f5x6)", &(RunSize){"N", 5, 1, .min = 1}));
    cr_assert(try_call("cross_entropy(f5x6, i5)", &(RunSize){"N", 5, 1, .min = 1}));
    cr_assert(try_call("reshape(f5x6, [-1, 2])", &(RunSize){"N", 5, 1, .min = 1}));
    cr_assert(try_call("flatten(f6x5)", &(RunSize){"N", 5, 1, .min = 1}));
    cr_assert(try_call("topk(f6x5, 1)", &(RunSize){"N", 5, 1, .min = 1}));
    cr_assert_not(try_call("topk(f6x5, 1)", &(RunSize){"N", 5, 1, .min = 0}));
}

Test(variations, a_mask_that_follows_a_run_time_size_holds_at_all_of_them) {
    static const char *const masks[] = {
        "triu(tril(all, past), past - 3)",
        "logical_not(logical_or(triu(all, past + 1), tril(all, past - 4)))",
        "logical_and(le(distance, 0), gt(distance, -4))"};
    Scratch scratch = scratch_new();
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        scratch_write(
            &scratch, "plan.yaml",
            arena_format(arena,
                         "mesh: {cp: 4}\ndims: {past: {min: 0, max: 4}}\n"
                         "inputs: {q: [2, 64, 8], k: [2, 64, 8], v: [2, 64, 8]}\nops:\n"
                         "- all = ones([64, 64], dtype='bool')\n"
                         "- distance = arange(64) - unsqueeze(arange(past, past + 64), 1)\n"
                         "- y = scaled_dot_product_attention(q, k, v, %s)\n"
                         "outputs: [y]\nlayouts: {q: S(1), k: S(1), v: S(1), y: S(1)}\n",
                         masks[i]));
        scratch_succeed(&scratch, "shardgen verify plan.yaml");
    }
    scratch_free(&scratch);
}
