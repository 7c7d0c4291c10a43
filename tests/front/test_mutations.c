// Whatever slips a plan is typed with, it loads or gives one error with a position.
#include "support/load.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <string.h>

static const char plan[] =
    "mesh: {dp: 2, tp: 4}\n"
    "ranks: [[0, 1, 2, 3], [4, 5, 6, 7]]\n"
    "dims: {B: {max: 8, multiple_of: dp}, D: 16, F: 2 * D}\n"
    "hardware: {memory: 1 GiB, links: {tp: {latency: 2 us}}}\n"
    "modules:\n"
    "  proj: {inputs: [x], params: {weight: [N, D]}, rule: '... k, n k -> ... n; sum k',\n"
    "         ops: [y = linear(x, weight)], outputs: [y]}\n"
    "  block:\n"
    "    inputs: [x]\n"
    "    params:\n"
    "      down: &w {shape: [D, D], dtype: f32, layout: (None, tp), range: [-1, 1]}\n"
    "      spare: {<<: *w, frozen: true}\n"
    "    ops:\n"
    "      - up = proj(x, N=F)\n"
    "      - a, b = chunk(up, 2,\n"
    "          dim=-1)\n"
    "      - y = x + (silu(a) * b) @ down / 2 ** 0.5\n"
    "    outputs: [y]\n"
    "inputs: {x: [B, D]}\n"
    "state: {sum: [B, D]}\n"
    "ops: [h = block(x, repeat=2), next = sum + h, loss = sum(h)]\n"
    "updates: {sum: next}\n"
    "outputs: [loss]\n"
    "backward: {loss: loss, wrt: [h.**], optimizer_bytes: 8}\n"
    "styles: {tp: {up: packed_colwise}}\n"
    "checkpoint: {h.*.down: [a.*, b.*]}\n"
    "layouts:\n"
    "  input x: [SS(0,2), R]\n"
    "  h.{0..1}.x: {tp: S(1, parts=(8, 8), copies=(1, 2))}\n"
    "  param **: {dp: S(0, inner=true)}\n"
    "  h.?.d[a-o]wn.grad: ((tp, dp), None)\n";

static const char *const slips[] = {
    "",     "",   "",      " ",  "\n",   ",", "(",      ")",   "[",   "]",        "{",
    "}",    ": ", "*",     "**", ".",    "'", "-1",     "0",   "9",   "B",        "tp",
    "None", "[]", "2**62", "x",  "h",    "é", "\n  - ", "=",   "#",   "|",        "*w",
    "{}",   "\t", "~",     "`",  "auto", "R", "P(max)", "1e3", "&w ", "block(x)", "null"};

// Replaces a word or a character.
static const char *mutate(Arena *arena, Random *random, const char *text) {
    int start = random_between(random, 0, (int)strlen(text) - 1);
    size_t length = random_between(random, 0, 1) ? strcspn(text + start, " ,]})\n") : 1;
    const char *slip = slips[random_between(random, 0, COUNT_OF(slips) - 1)];
    return arena_format(arena, "%.*s%s%s", start, text, slip, text + start + length);
}

Test(mutations, a_mistyped_plan_loads_or_is_refused_with_a_position) {
    Random random = {1};
    int loaded = 0;
    enum { ROUNDS = 1500 };
    for (int round = 0; round < ROUNDS; round++) {
        Arena *arena = arena_new();
        const char *text = plan;
        for (int count = round ? random_between(&random, 1, 2) : 0; count--;)
            text = mutate(arena, &random, text);
        Diag diag = {.arena = arena};
        const Job *job =
            job_load_text(arena, &diag, "plan.yaml", text, strlen(text), &(LoadOptions){0});
        bool explained = diag.list.count == 1 && diag.list.at[0].source.line;
        if (job ? diag.list.count > 0 : !explained || !round)
            cr_assert_fail("%s\n%s", text, diag_text(&diag));
        loaded += job != NULL;
        arena_free(arena);
    }
    cr_expect(loaded > ROUNDS / 100 && loaded < ROUNDS / 2, "%d loaded", loaded);
}
