// Misuse of a context, on one rank.
#include "shardgen/context.h"
#include "suite/tower.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

enum { LAYERS = 2, BYTES = TOWER_ROWS * TOWER_WIDTH * 4 };

typedef struct Seen {
    char steps[256];
    uint64_t seeds[8];
    int seed_count;
} Seen;

static int note_seed(const sg_call *call) {
    Seen *seen = call->user;
    seen->seeds[seen->seed_count++ % 8] = call->seed;
    return 0;
}

static int note_step(const sg_call *call) {
    Seen *seen = call->user;
    size_t used = strlen(seen->steps);
    snprintf(seen->steps + used, sizeof seen->steps - used, "%d:%s ", call->step, call->op);
    return 0;
}

static const sg_kernel any_op = {NULL, note_seed, 0};

typedef struct Solo {
    Tower tower;
    Seen seen;
    sg_context *context;
} Solo;

static sg_context *open_solo(Solo *solo) {
    *solo = (Solo){0};
    tower_init(&solo->tower, 1, LAYERS, SG_F32);
    sg_options options = {
        .kernels = &any_op, .kernel_count = 1, .user = &solo->seen, .observe = note_step};
    solo->context = sg_create(&solo->tower.plan, &options, NULL);
    cr_assert_not_null(solo->context);
    return solo->context;
}

static void close_solo(Solo *solo) {
    sg_destroy(solo->context);
    tower_free(&solo->tower);
}

static void assert_error(const sg_context *context, sg_status found, sg_status expected,
                         const char *words) {
    cr_assert(found == expected && strstr(sg_message(context), words), "got %d: %s", found,
              sg_message(context));
}

Test(context, seeds_differ_by_step_and_run_and_repeat_in_a_new_context) {
    Solo solos[2];
    for (Solo *solo = solos; solo < solos + 2; solo++) {
        sg_allocate(open_solo(solo));
        cr_assert(!sg_run(solo->context) && !sg_run(solo->context));
        close_solo(solo);
    }
    const uint64_t *seeds = solos[0].seen.seeds;
    cr_assert(seeds[0] != seeds[1] && seeds[0] != seeds[2] && seeds[1] != seeds[2]);
    cr_assert_arr_eq(seeds, solos[1].seen.seeds, sizeof solos[1].seen.seeds);
}

Test(context, the_observer_sees_every_step_in_order) {
    Solo solo;
    sg_allocate(open_solo(&solo));
    sg_run(solo.context);
    cr_assert_str_eq(solo.seen.steps,
                     "0:all_gather 1:layer 2:all_reduce 3:all_gather 4:layer 5:all_reduce ");
    close_solo(&solo);
}

Test(context, a_refused_buffer_stays_refused) {
    Solo solo;
    sg_context *context = open_solo(&solo);
    double memory[BYTES];
    assert_error(context, sg_run(context), SG_ERROR_BUFFER, "`x` has no memory");
    assert_error(context, sg_attach(context, 0, (char *)memory + 2, BYTES), SG_ERROR_BUFFER,
                 "aligned");
    cr_assert_eq(sg_allocate(context), SG_OK);
    assert_error(context, sg_run(context), SG_ERROR_BUFFER, "aligned");
    cr_assert_null(sg_data(context, 0));

    cr_assert(!sg_bind(context, 0, 1) && !sg_attach(context, 0, memory, BYTES / TOWER_ROWS));
    cr_assert(!sg_run(context) && !sg_bind(context, 0, 2));
    assert_error(context, sg_run(context), SG_ERROR_BUFFER, "`x` needs 96 bytes");
    cr_assert_eq(sg_attach(context, 0, memory, BYTES), SG_OK);
    sg_attach_arena(context, memory, sg_arena_bytes(context) - 1);
    assert_error(context, sg_run(context), SG_ERROR_BUFFER, "`arena` needs");
    close_solo(&solo);
}

Test(context, an_output_cannot_stay_in_the_arena_as_the_next_input) {
    Solo solo;
    sg_context *context = open_solo(&solo);
    cr_assert(!sg_allocate(context) && !sg_run(context));
    sg_attach(context, 0, sg_data(context, solo.tower.output), BYTES);
    assert_error(context, sg_run(context), SG_ERROR_BUFFER, "`x` lies in the arena");
    close_solo(&solo);
}

Test(context, refuses_arguments_out_of_range) {
    Solo solo;
    sg_context *context = open_solo(&solo);
    double memory[BYTES];
    assert_error(context, sg_attach(context, -1, memory, BYTES), SG_ERROR_USAGE, "no tensor -1");
    assert_error(context, sg_attach(context, tower_h(1), memory, BYTES), SG_ERROR_USAGE,
                 "`h.0` is not an input");
    assert_error(context, sg_bind(context, 1, 1), SG_ERROR_USAGE, "no run-time size 1");
    assert_error(context, sg_bind(context, 0, 0), SG_ERROR_USAGE, "from 1 to 5");
    assert_error(context, sg_move(context, 0), SG_ERROR_USAGE, "no run has begun");
    sg_allocate(context);
    cr_assert_null(sg_data(context, tower_h(1)));
    close_solo(&solo);
}

static void compute(sg_context *context, int layer) {
    sg_move(context, tower_w(layer));
    while (sg_next(context, tower_h(layer + 1), 0))
        ;
}

Test(context, reports_the_first_mistake_of_a_loop_at_its_end) {
    Solo solo;
    sg_context *context = open_solo(&solo);
    sg_begin(context);
    compute(context, 0);
    assert_error(context, sg_end(context), SG_ERROR_BUFFER, "no memory");
    sg_allocate(context);

    sg_begin(context);
    compute(context, 1);
    assert_error(context, sg_end(context), SG_ERROR_SKIPPED, "op `h.0` was skipped");
    sg_begin(context);
    compute(context, 0);
    assert_error(context, sg_end(context), SG_ERROR_SKIPPED, "op `h.1` was skipped");
    sg_begin(context);
    compute(context, 0);
    compute(context, 0);
    assert_error(context, sg_end(context), SG_ERROR_USAGE, "`h.0` is already computed");
    sg_begin(context);
    compute(context, 0);
    compute(context, 1);
    assert_error(context, sg_end(context), SG_ERROR_SKIPPED, "`h.1:all_reduce` was skipped");
    sg_begin(context);
    sg_bind(context, 0, 1);
    sg_fail(context, "later");
    assert_error(context, sg_end(context), SG_ERROR_USAGE, "sg_bind() was called during a run");
    sg_begin(context);
    sg_next(context, tower_w(0), 0);
    assert_error(context, sg_end(context), SG_ERROR_USAGE, "no op computes `w.0`");
    sg_begin(context);
    cr_assert_null(sg_next(context, -1, 0));
    assert_error(context, sg_end(context), SG_ERROR_USAGE, "no tensor -1");
    sg_begin(context);
    sg_fail(context, sg_message(context));
    assert_error(context, sg_end(context), SG_ERROR_KERNEL, "no tensor -1");
    close_solo(&solo);
}

static void assert_not_created(const sg_plan *plan, const sg_kernel *kernel, const char *words) {
    sg_error error;
    cr_assert_null(sg_create(plan, &(sg_options){.kernels = kernel, .kernel_count = 1}, &error));
    cr_assert(strstr(error.message, words), "%s", error.message);
}

Test(context, checks_kernels_and_the_format_at_set_up) {
    Tower tower;
    tower_init(&tower, 1, LAYERS, SG_F32);
    assert_not_created(&tower.plan, &(sg_kernel){"other", note_seed, 0}, "no kernel for `layer`");
    sg_op masked = *tower.steps[4].op;
    masked.adjustments = SG_ADJUST_ONCE | SG_ADJUST_MASK;
    tower.steps[4].op = &masked;
    assert_not_created(&tower.plan, &(sg_kernel){"layer", note_seed, SG_ADJUST_ONCE},
                       "step `h.1` needs SG_ADJUST_MASK");
    tower.plan.format++;
    assert_not_created(&tower.plan, &any_op, "generate it again");
    tower_free(&tower);
}
