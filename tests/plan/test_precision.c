// The types in which partial values are reduced, which cost never decides.
#include "plan/planned.h"

#include <criterion/criterion.h>

// Of every reduction of more than one number, in order.
static const char *reduced_types(Planned planned) {
    cr_assert(planned.plan, "%s", planned.said);
    Text types = {.arena = planned.arena};
    EACH (step, planned.plan->steps) {
        const Move *move = (*step)->move;
        if (move && (move->kind == SG_ALL_REDUCE || move->kind == SG_REDUCE_SCATTER) &&
            move->from->local_numel > 1)
            text_format(&types, "%s ", sg_dtype_name((*step)->inputs[0]->tensor->dtype));
    }
    return text_string(&types);
}

static void assert_reduces_in(Planned planned, const char *types) {
    cr_assert_str_eq(reduced_types(planned), types);
    arena_free(planned.arena);
}

#define PRODUCT                                                                                    \
    "mesh: {tp: 2}\ndtype: %s\ninputs: {x: [512, 4096], z: {shape: [512, 1024], dtype: f16}}\n"    \
    "params: {w: [1024, 4096]}\nops:\n  - h = linear(x, w)\n  - y = %s\n  - out = identity(y)\n"   \
    "outputs: [out]\nlayouts: {x: [S(1)], w: [S(1)], out: [R], %s}\n"

Test(precision, a_partial_sum_is_reduced_before_it_is_narrowed) {
    assert_reduces_in(try_planning(PRODUCT, "f32", "to(h, 'f16')", ""), "f32 ");
    assert_reduces_in(try_planning(PRODUCT, "f32", "type_as(2 * h, z)", ""), "f32 ");
    assert_reduces_in(try_planning(PRODUCT, "bf16", "to(h, 'f16')", ""), "bf16 ");
}

Test(precision, a_pin_may_ask_for_a_narrow_partial_sum) {
    assert_reduces_in(try_planning(PRODUCT, "f32", "to(h, 'f16')", "y: [P(sum)]"), "f16 ");
}

#define TRAINING                                                                                   \
    "mesh: {dp: 8}\ninputs: {x: {shape: [65536, 512], dtype: bf16}}\n"                             \
    "params: {w: {shape: [512, 512], dtype: %s}}\nops:\n  - y = %s\n  - loss = sum(y * y)\n"       \
    "outputs: [loss]\nbackward: {loss: loss, dtype: %s}\nlayouts: {x: [S(0)]}\n"

Test(precision, a_gradient_is_summed_in_its_parameters_type) {
    static const char *const uses[] = {
        "linear(x, to(w, 'bf16'))", "x @ transpose(to(w, 'bf16'), 0, 1)",
        "linear(x, 2 * to(w, 'bf16'))", "x + select(to(w, 'bf16'), 0, 1)"};
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        assert_reduces_in(try_planning(TRAINING, "f32", uses[i], "null"), "f32 ");
}

Test(precision, or_in_the_type_that_backward_gives) {
    assert_reduces_in(try_planning(TRAINING, "bf16", "linear(x, w)", "null"), "bf16 ");
    assert_reduces_in(try_planning(TRAINING, "bf16", "linear(x, w)", "f32"), "f32 ");
    assert_reduces_in(try_planning(TRAINING, "bf16", "linear(linear(x, w), w)", "f32"), "f32 ");
    assert_reduces_in(try_planning(TRAINING, "f32", "linear(to(x, 'f32'), w)", "bf16"), "bf16 ");
}
