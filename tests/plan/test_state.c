#include "plan/planned.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

static Planned with_cache(const char *ops) {
    return try_planning("mesh: {a: 2}\ninputs: {x: [8, 4]}\nstate: {cache: [8, 4]}\nops:\n%s"
                        "updates: {cache: next}\noutputs: [y]\nlayouts: {cache: S(0), x: S(0)}\n",
                        ops);
}

static const Step *step_that_overwrites(Planned planned) {
    cr_assert(planned.plan, "%s", planned.said);
    EACH (copy, planned.plan->copies)
        if ((*copy)->overwrites)
            return (*copy)->made_by;
    return NULL;
}

Test(state, is_updated_in_place_and_counted_once) {
    Planned planned = with_cache("  - next = cache + x\n  - y = exp(next)\n");
    cr_assert_str_eq(step_that_overwrites(planned)->id, "next");
    cr_assert_eq(planned.plan->totals.peak_bytes, sizeof(float[3][4][4]));
    assert_verifies(planned);
    arena_free(planned.arena);
}

Test(state, is_overwritten_only_after_its_last_reader) {
    Planned planned = with_cache("  - next = cache + x\n  - y = next * cache\n");
    cr_assert_str_eq(step_that_overwrites(planned)->id, "next:slice");
    assert_verifies(planned);
    arena_free(planned.arena);
}

Test(state, never_moves) {
    Planned planned = with_cache("  - next = cache + x\n  - y, order = sort(next, 0)\n");
    cr_assert_null(planned.plan);
    assert_contains(planned.said, "the state `cache` would have to move along a");
    arena_free(planned.arena);
}

Test(state, takes_a_slice_of_an_update_that_is_pinned_whole) {
    Planned planned =
        try_planning("mesh: {a: 2}\ninputs: {x: [4, 6]}\nstate: {s: [4, 6]}\nops: [y = x * 2]\n"
                     "updates: {s: y}\noutputs: [y]\nlayouts: {s: S(0), y: R}\n");
    cr_assert_str_eq(layout_named(planned, "y"), "[R]");
    cr_assert_str_eq(step_that_overwrites(planned)->id, "y:slice");
    assert_verifies(planned);
    arena_free(planned.arena);
}

Test(state, of_two_may_share_one_update) {
    Planned planned = try_planning(
        "mesh: {a: 2}\ninputs: {x: [4, 6]}\nstate: {s: [4, 6], t: [4, 6]}\nops: [y = x + t]\n"
        "updates: {s: y, t: y}\noutputs: [y]\nlayouts: {s: S(0)}\n");
    assert_verifies(planned);
    arena_free(planned.arena);
}
