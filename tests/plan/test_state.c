#include "plan/planned.h"
#include "shardgen/device.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

static Planned with_cache(const char *ops) {
    return try_planning("mesh: {a: 2}\ninputs: {x: [8, 4]}\nstate: {cache: [8, 4]}\nops:\n%s"
                        "updates: {cache: next}\noutputs: [y]\nlayouts: {cache: S(0), x: S(0)}\n",
                        ops);
}

static const Step *step_that_overwrites(Planned planned) {
    cr_assert(planned.plan, "%s", planned.said);
    return planned.plan->updates.at[0].next->made_by;
}

Test(state, is_updated_in_place_and_counted_once) {
    Planned planned = with_cache("  - next = cache + x\n  - y = exp(next)\n");
    cr_assert_str_eq(step_that_overwrites(planned)->id, "next");
    cr_assert_eq(planned.plan->totals.peak_bytes, (int64_t)3 * SG_ALIGNMENT);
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

// Each step that copies, with the reason for it.
static const char *copies_of(Planned planned) {
    cr_assert(planned.plan, "%s", planned.said);
    Text text = {.arena = planned.arena};
    EACH (entry, planned.plan->steps) {
        const Step *step = *entry;
        bool moved = step_is_view(step) && step->inputs[0]->buffer != step->outputs[0]->buffer;
        if (moved || (step->move && step->move->from == step->move->to && step->seconds > 0))
            text_format(&text, "%s ", step->id);
    }
    return text_string(&text);
}

static void assert_copies(Planned planned, const char *expected, const char *warning) {
    cr_assert_str_eq(copies_of(planned), expected);
    assert_contains(planned.said, warning);
    cr_assert(*warning || !*planned.said, "%s", planned.said);
    assert_verifies(planned);
    arena_free(planned.arena);
}

Test(state, is_updated_through_views_without_a_copy) {
    assert_copies(with_cache("  - flat = flatten(cache)\n  - sum = flat + flatten(x)\n"
                             "  - next = reshape(sum * 2, [8, 4])\n  - y = exp(next)\n"),
                  "", "");
}

Test(state, keeps_a_view_of_its_old_value_whole) {
    assert_copies(with_cache("  - y = flatten(cache)\n  - next = cache + x\n"), "y ", "");
    assert_copies(with_cache("  - old = unsqueeze(cache, 0)\n  - next = cache + x\n"
                             "  - y = old * next\n"),
                  "next:slice ", "");
}

static Planned with_writer(const char *clause, const char *ops) {
    return try_planning(
        "modules:\n  write: {inputs: [row, rows], rule: 'e, t! e -> t! e%s', outputs: [y],\n"
        "          ops: ['y = rows + rows * row']}\n"
        "inputs: {x: [4]}\nstate: {cache: [8, 4]}\nops:\n%supdates: {cache: next}\noutputs: [y]\n",
        clause, ops);
}

Test(state, is_where_a_custom_op_writes_in_place) {
    const char *in_place = "; in_place rows";
    assert_copies(with_writer(in_place, "  - next = write(x, cache)\n  - y = exp(x)\n"), "", "");
    assert_copies(
        with_writer(in_place, "  - a = write(x, cache)\n  - next = write(x, a)\n  - y = -next\n"),
        "", "");
    assert_copies(with_writer(in_place, "  - next = write(x, cache)\n  - y = next - cache\n"),
                  "cache:slice next.y:slice ", "");
    assert_copies(with_writer(in_place, "  - y = write(x, cache)\n  - next = -cache\n"),
                  "cache:slice ", "");
}

Test(state, is_copied_for_a_custom_op_that_does_not_say_so) {
    Planned planned = with_writer("", "  - next = write(x, cache)\n  - y = exp(x)\n");
    const Step *step = step_that_overwrites(planned);
    cr_assert(step->op && step->inputs[1]->buffer != step->outputs[0]->buffer);
    assert_copies(planned, "cache:slice ", "`; in_place rows`");
}

Test(state, stays_though_the_parameters_of_many_layers_must_move_instead) {
    Planned planned = try_planning(
        "mesh: {tp: 2}\ninputs: {x: [8, 8]}\nstate: {s: [8, 8]}\n"
        "modules: {m: {inputs: [x, s], params: {w: [8, 8]}, ops: [y = x + s * w], outputs: [y]}}\n"
        "ops: ['h = m(x, s, repeat=1000)']\noutputs: [h]\nlayouts: {s: S(0), h.*.w: S(1)}\n");
    cr_expect(planned.plan, "%s", planned.said);
    arena_free(planned.arena);
}
