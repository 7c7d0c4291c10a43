// Changing a run-time size under a state.
#include "lower/lower.h"
#include "shardgen/context.h"
#include "shardgen/threads.h"
#include "support/load.h"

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

static void assert_rebinding_gives(const char *shape, const char *layout, sg_status expected) {
    Diag diag = {.arena = arena_new()};
    const char *text =
        arena_format(diag.arena,
                     "mesh: {a: 2}\ndims: {B: {max: 6}}\n"
                     "state: {cache: {shape: %s, layout: %s}}\n"
                     "ops: [next = cache * 2]\nupdates: {cache: next}\noutputs: [next]\n",
                     shape, layout);
    Case tried = {&lower_plan(diag.arena, plan_job(load_plan(diag.arena, text), &diag))->plan,
                  expected};
    cr_assert_eq(sg_threads_run(2, rebind, &tried), 0, "%s", text);
    arena_free(diag.arena);
}

Test(rebinding, keeps_the_rows_of_a_whole_first_dimension) {
    assert_rebinding_gives("[B, 8]", "S(1)", SG_OK);
    assert_rebinding_gives("[1, B, 8]", "S(2)", SG_OK);
}

Test(rebinding, is_refused_where_it_would_scramble_a_state) {
    assert_rebinding_gives("[B, 8]", "S(0)", SG_ERROR_USAGE);
    assert_rebinding_gives("[8, B]", "S(0)", SG_ERROR_USAGE);
}
