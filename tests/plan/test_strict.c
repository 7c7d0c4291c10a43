#include "plan/planned.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

static Planned strictly(const char *mesh, const char *inputs, const char *op) {
    return try_planning("strict: true\nmesh: {%s}\ninputs: {%s}\nops:\n  - %s\noutputs: [y]\n",
                        mesh, inputs, op);
}

static void assert_gives(const char *mesh, const char *inputs, const char *op, const char *layout) {
    Planned planned = strictly(mesh, inputs, op);
    cr_assert_str_eq(layout_named(planned, "y"), layout, "%s", op);
    cr_assert_str_eq(collectives_of(planned), "");
    assert_verifies(planned);
    arena_free(planned.arena);
}

static void assert_needs_communication(const char *mesh, const char *inputs, const char *op,
                                       const char *part) {
    Planned planned = strictly(mesh, inputs, op);
    cr_assert_null(planned.plan, "%s", op);
    assert_contains(planned.said, "[needs-communication]");
    assert_contains(planned.said, part);
    arena_free(planned.arena);
}

Test(strict, a_reshape_keeps_whatever_has_a_spelling) {
    assert_gives("a: 3", "x: {shape: [5, 7], layout: S(1)}", "y = flatten(x)", "[SS(0,5)]");
    assert_gives("a: 4", "x: {shape: [5, 3], layout: S(0)}", "y = flatten(x)", "[S(0, block=3)]");
    assert_gives("a: 4", "x: {shape: [14], layout: S(0)}", "y = reshape(x, [7, 2])", "[S(0)]");
    assert_gives("a: 2", "x: {shape: [2, 3, 5], layout: S(1)}", "y = flatten(x)",
                 "[S(0, parts=(15,15), block=5)]");
    assert_needs_communication("a: 4", "x: {shape: [10], layout: S(0)}", "y = reshape(x, [2, 5])",
                               "dimension 0 of `x` split over a");
}

Test(strict, an_inner_shard_cannot_be_flattened_under_an_uneven_outer_one) {
    assert_needs_communication("a: 2, b: 2", "x: {shape: [3, 4], layout: (a, b)}", "y = flatten(x)",
                               "split over b");
}

Test(strict, a_replicated_operand_is_sliced_only_where_its_other_cuts_allow) {
    assert_gives("a: 2, b: 2",
                 "u: {shape: [8], layout: 'R, SS(0,2)'}, v: {shape: [8], layout: 'S(0), S(0)'}",
                 "y = u + v", "[S(0), S(0)]");
    assert_needs_communication(
        "a: 2, b: 2", "u: {shape: [8], layout: 'R, S(0)'}, v: {shape: [8], layout: 'S(0), S(0)'}",
        "y = u + v", "dimension 0 of `u` split over b");
}

Test(strict, an_op_runs_where_all_its_operands_are) {
    static const char inputs[] =
        "u: {shape: [8], layout: 'On(0,3)'}, v: {shape: [8], layout: On(3)}, "
        "w: {shape: [8], layout: On(1)}, x: [8], z: {shape: [8], layout: 'On(1,3)'}";
    assert_gives("a: 4", inputs, "y = u * x", "[On(0,3)]");
    assert_gives("a: 4", inputs, "y = u * v", "[On(3)]");
    assert_gives("a: 4", inputs, "y = u * z", "[On(3)]");
    assert_needs_communication("a: 4", inputs, "y = v * w", "`v` only On(3) along a");
}

Test(strict, advises_sending_an_activation_to_the_holders_of_a_parameter) {
    static const char plan[] = "strict: true\nmesh: {pp: 2}\nparams: {a: [8], b: [8]}\n"
                               "ops: [h = relu(a), y = h * b]\noutputs: [y]\n"
                               "layouts: {a: On(0), b: On(1), %s}";
    Planned refused = try_planning(plan, ""), mended = try_planning(plan, "h: {pp: On(1)}");
    assert_contains(refused.said, "to send it, pin `h: {pp: On(1)}`");
    cr_assert_str_eq(collectives_of(mended), "h:exchange");
    arena_free(refused.arena);
    arena_free(mended.arena);
}

Test(strict, joined_parts_keep_their_own_copies) {
    assert_gives("a: 4", "q: {shape: [8], layout: S(0)}, k: {shape: [2], layout: 'S(0, copies=2)'}",
                 "y = cat([q, k])", "[S(0, parts=(8,2), copies=(1,2))]");
}

Test(strict, copies_of_a_shard_are_not_summed_twice) {
    assert_needs_communication("a: 4", "x: {shape: [8], layout: 'S(0, copies=2)'}", "y = sum(x)",
                               "sum cannot run");
}

// The plan's text ends within `layouts`.
static void assert_pin_mends(const char *plan, const char *pin, const char *collectives) {
    Planned refused = try_planning("strict: true\n%s", plan);
    assert_contains(refused.said, arena_format(refused.arena, "pin `%s`", pin));
    Planned mended = try_planning("strict: true\n%s  %s\n", plan, pin);
    cr_assert_str_eq(collectives_of(mended), collectives);
    arena_free(refused.arena);
    arena_free(mended.arena);
}

Test(strict, the_suggested_pin_mends_the_error) {
    assert_pin_mends("mesh: {a: 2, b: 2}\ninputs:\n  x: [4, 4]\nops:\n"
                     "  - s = sum(x)\n  - y = abs(s)\noutputs: [y]\nlayouts:\n  x: (a, b)\n",
                     "s: {a: R, b: R}", "s:all_reduce");
}

Test(strict, a_state_in_the_way_is_mended_by_its_own_pin) {
    assert_pin_mends("mesh: {a: 2}\nstate: {s: [4, 4]}\nops: ['y = cumsum(s, 0)']\n"
                     "outputs: [y]\nlayouts:\n  state s: S(0)\n",
                     "s: {a: R}", "");
}

Test(strict, strided_pieces_of_unequal_size_go_to_their_own_parts) {
    assert_gives("a: 3", "x: {shape: [5, 3], layout: 'SS(0,3)'}", "y, u, v = chunk(x, 4)",
                 "[S(0)]");
}
