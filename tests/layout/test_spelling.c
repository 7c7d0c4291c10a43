#include "layout/held.h"
#include "layout/shards.h"
#include "support/layouts.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

Test(spelling, is_the_simplest_that_describes_the_data) {
    const char *cases[][3] = {
        {"[8]", "SS(0,1)", "[S(0)]"},
        {"[5]", "SS(0,4)", "[SS(0,3)]"},
        {"[12]", "S(0, parts=(6,6))", "[SS(0,2)]"},
        {"[8]", "S(0, parts=(3,3,2))", "[SS(0,3)]"},
        {"[8]", "S(0, parts=(0,8))", "[S(0)]"},
        {"[16]", "S(0, block=4)", "[S(0)]"},
        {"[15]", "S(0, block=4)", "[S(0)]"},
        {"[12]", "S(0, block=4)", "[S(0, block=4)]"},
        {"[8]", "S(0, copies=4)", "[R]"},
        {"[8]", "S(0, copies=4, partial=sum)", "[P(sum)]"},
        {"[8]", "S(0, parts=(6,2), copies=(2,2))", "[S(0, parts=(6,2), copies=2)]"},
        {"[8]", "S(0, sizes=(2,2,2,2))", "[S(0)]"},
        {"[12]", "S(0, sizes=(4,4,4,0))", "[S(0, block=4)]"},
        {"[8]", "S(0, sizes=(1,0,4,3))", "[S(0, sizes=(1,0,4,3))]"},
        {"[16]", "S(0, block=2, zigzag=True)", "[S(0, zigzag=true)]"},
        {"[8]", "S(0, zigzag=false)", "[S(0)]"},
        {"[0]", "SS(0,3)", "[S(0)]"},
        {"[8]", "on(-1, 0, 3)", "[On(0,3)]"},
        {"[]", "On(0,1,2,3)", "[R]"},
    };
    Arena *arena = arena_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Layout *layout = layout_from_text(arena, "a: 4", cases[i][0], cases[i][1]);
        cr_expect_str_eq(layout_text(arena, layout), cases[i][2]);
    }
    arena_free(arena);
}

Test(spelling, sizes_and_zigzag_that_do_not_fit_are_refused) {
    const char *cases[][2] = {
        {"S(0, sizes=(4,4))", "2 numbers for the axis's 3 ranks"},
        {"S(0, sizes=(4,4,1))", "add up to 9, where there is 8"},
        {"S(0, sizes=(4,5,-1))", "a size"},
        {"S(0, sizes=(4,2,2), block=2)", "`block` cannot go with `sizes`"},
        {"S(0, zigzag=true, copies=3)", "`copies` cannot go with `zigzag`"},
        {"S(0, zigzag=2)", "`zigzag` must be true or false"},
    };
    Arena *arena = arena_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(layout_error(arena, "a: 3", "[8]", cases[i][0]), cases[i][1]);
    arena_free(arena);
}

Test(spelling, a_zigzag_takes_from_both_ends_and_balances_a_causal_mask) {
    Arena *arena = arena_new();
    const Layout *zigzag = layout_from_text(arena, "a: 2", "[8]", "S(0, zigzag=true)");
    cr_expect_eq(held_indices(zigzag, 0, 0, 8), 0xc3);
    cr_expect_eq(held_indices(zigzag, 1, 0, 8), 0x3c);
    cr_expect_eq(held_indices(zigzag, 0, 0, 7), 0x43);
    cr_expect_eq(causal_share(zigzag, 0, 8), 18.0 / 32);
    cr_expect_eq(causal_share(layout_from_text(arena, "a: 2", "[8]", "S(0)"), 0, 8), 26.0 / 32);
    cr_expect_eq(causal_share(layout_from_text(arena, "a: 2", "[8]", "R"), 0, 2), 15.0 / 16);
    arena_free(arena);
}

Test(spelling, parses_back_to_itself) {
    Random random = {1};
    for (int trial = 0; trial < 2000; trial++) {
        Arena *arena = arena_new();
        Job *job = job_new(arena);
        random_mesh(&random, &job->target->mesh);
        Text mesh = {.arena = arena};
        for (int axis = 0; axis < job->target->mesh.axis_count; axis++)
            text_format(&mesh, "%s: %d, ", job->target->mesh.names[axis],
                        job->target->mesh.sizes[axis]);
        const Shape *shape = random_shape(&random, job);
        const char *text = layout_text(
            arena, random_placed(&random, job, random_layout(&random, job, shape, SG_SUM)));
        const Layout *parsed =
            layout_from_text(arena, text_string(&mesh), shape_text(arena, shape), text);
        cr_assert_str_eq(layout_text(arena, parsed), text);
        arena_free(arena);
    }
}
