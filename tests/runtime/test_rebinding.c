// Changing a run-time size under a state.
#include "lower/lower.h"
#include "shardgen/context.h"
#include "shardgen/threads.h"
#include "support/load.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

typedef struct Case {
    const sg_plan *plan;
    sg_status expected;
} Case;

static int do_nothing(const sg_call *call) {
    (void)call;
    return 0;
}

static int rebind(const sg_transport *transport, void *user) {
    const Case *tried = user;
    static const sg_kernel kernel = {NULL, do_nothing, 0};
    sg_options options = {transport, &kernel, .kernel_count = 1};
    sg_context *context = sg_create(tried->plan, &options, NULL);
    bool holds = !sg_allocate(context) && !sg_bind(context, 0, 4) && !sg_run(context) &&
                 sg_bind(context, 0, 2) == tried->expected && sg_run(context) == tried->expected &&
                 !sg_bind_anew(context, 0, 2) && !sg_run(context);
    sg_destroy(context);
    return !holds;
}

static const sg_plan *lowered(Arena *arena, const char *text) {
    return &lower_plan(arena, plan_job(load_plan(arena, text), &(Diag){.arena = arena}))->plan;
}

static void assert_rebinding_gives(const char *shape, const char *layout, sg_status expected) {
    Arena *arena = arena_new();
    const char *text =
        arena_format(arena,
                     "mesh: {a: 2}\ndims: {B: {max: 6}}\n"
                     "state: {cache: {shape: %s, layout: %s}}\n"
                     "ops: [next = cache * 2]\nupdates: {cache: next}\noutputs: [next]\n",
                     shape, layout);
    Case tried = {lowered(arena, text), expected};
    cr_assert_eq(sg_threads_run(2, rebind, &tried), 0, "%s", text);
    arena_free(arena);
}

Test(rebinding, keeps_the_rows_of_a_whole_first_dimension) {
    assert_rebinding_gives("[B, 8]", "S(1)", SG_OK);
    assert_rebinding_gives("[1, B, 8]", "S(2)", SG_OK);
}

Test(rebinding, is_refused_where_it_would_scramble_a_state) {
    assert_rebinding_gives("[B, 8]", "S(0)", SG_ERROR_USAGE);
    assert_rebinding_gives("[8, B]", "S(0)", SG_ERROR_USAGE);
}

// Whichever of two contexts owns the buffer, and whether or not the plan updates it.
Test(rebinding, is_refused_once_something_else_has_filled_the_buffer) {
    static const char *const declarations[] = {"state: {kept: [2, B]}\nupdates: {kept: y}",
                                               "state: {kept: [2, B]}", "params: {kept: [2, B]}"};
    Arena *arena = arena_new();
    for (size_t i = 0; i < COUNT_OF(declarations); i++) {
        const sg_plan *plan = lowered(
            arena, arena_format(arena, "dims: {B: {max: 4}}\n%s\nops: [y = kept * 2]\noutputs: [y]",
                                declarations[i]));
        int kept = sg_find_tensor(plan, "kept");
        sg_context *owner = sg_create(plan, NULL, NULL), *sharer = sg_create(plan, NULL, NULL);
        cr_assert_eq(sg_allocate(owner), SG_OK);
        float *data = sg_data(owner, kept);
        cr_assert_eq(sg_attach(sharer, kept, data, sizeof(float[2][4])), SG_OK);
        cr_assert(!sg_bind(owner, 0, 3) && !sg_bind(sharer, 0, 3), "zeros suit any size");
        data[5] = 1;
        cr_assert_eq(sg_bind(owner, 0, 2), SG_ERROR_USAGE);
        cr_assert_eq(sg_bind(sharer, 0, 2), SG_ERROR_USAGE);
        assert_contains(sg_message(sharer), "`kept`");
        cr_assert(!sg_bind(sharer, 0, 3) && !sg_bind_anew(owner, 0, 2));
        sg_destroy(sharer);
        sg_destroy(owner);
    }
    arena_free(arena);
}
