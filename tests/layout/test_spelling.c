#include "layout/held.h"
#include "support/layouts.h"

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
