#include "layout/held.h"
#include "layout/overlap.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

// Sizes, and the cuts of the last axis that the first two are nested in.
static const struct {
    int size;
    const char *cut;
} cases[] = {
    {32, "S(0)"},
    {32, "SS(0,2)"},
    {32, "S(0, block=16)"},
    {40, "S(0, block=8)"},
    {48, "S(0, parts=(32,8,8))"},
    {40, "S(0, parts=(32,4,4), copies=(1,2,2))"},
    {64, "S(0, parts=(40,24), block=8)"},
    {40, "S(0, sizes=(12,28))"},
    {48, "SS(0,2, sizes=(4,20))"},
    {48, "S(0, zigzag=true)"},
};

// Whether the four ranks of each `tp` coordinate hold equal shares of what it holds in `alone`.
static bool shares_out(const Layout *nested, const Layout *alone, int size) {
    for (int tp = 0; tp < 2; tp++) {
        uint64_t shard = held_indices(alone, tp, 0, size), together = 0;
        for (int share = 0; share < 4; share++) {
            uint64_t held = held_indices(nested, 2 * share + tp, 0, size);
            if (4 * __builtin_popcountll(held) != __builtin_popcountll(shard))
                return false;
            together |= held;
        }
        if (together != shard)
            return false;
    }
    return true;
}

Test(nest, inner_axes_share_out_the_shards_of_a_later_one) {
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Arena *arena = arena_new();
        const char *mesh = "a: 2, b: 2, tp: 2", *shape = arena_format(arena, "[%d]", cases[i].size);
        const char *pin =
            arena_format(arena, "S(0, inner=true), S(0, inner=true), %s", cases[i].cut);
        const Layout *nested = layout_from_text(arena, mesh, shape, pin);
        const Layout *alone =
            layout_from_text(arena, mesh, shape, arena_format(arena, "R, R, %s", cases[i].cut));
        cr_expect(shares_out(nested, alone, cases[i].size), "%s", layout_text(arena, nested));
        arena_free(arena);
    }
}

Test(nest, a_nested_layout_is_known_to_lie_within_the_later_cut) {
    Arena *arena = arena_new();
    const Layout *nested =
        layout_from_text(arena, "dp: 2, tp: 2", "[40]", "S(0, inner=true), S(0, block=8)");
    const Layout *alone = layout_from_text(arena, "dp: 2, tp: 2", "[40]", "R, S(0, block=8)");
    cr_assert_str_eq(layout_text(arena, nested), "[S(0, parts=(24,16)), S(0, block=4)]");
    cr_assert(layout_within(nested, alone));
    cr_assert_not(layout_within(alone, nested));
    arena_free(arena);
}

Test(nest, what_has_no_spelling_is_refused) {
    Arena *arena = arena_new();
    assert_contains(
        layout_error(arena, "a: 2, b: 2", "[16]", "S(0, parts=(6,2), inner=true), S(0)"),
        "pieces of its own");
    assert_contains(layout_error(arena, "a: 2, b: 2, c: 2", "[32]",
                                 "S(0, inner=true), S(0, parts=(24,8)), S(0)"),
                    "two later axes");
    arena_free(arena);
}
