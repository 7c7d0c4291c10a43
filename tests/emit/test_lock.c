#include "diff/diff.h"
#include "emit/generated.h"
#include "support/load.h"
#include "support/random_plan.h"

#include <criterion/criterion.h>

static void check_tensors(Arena *arena, const Plan *plan, const Lock *lock) {
    cr_assert_eq(lock->tensors.count, plan->tensors.count);
    EACH (tensor, plan->tensors) {
        const LockEntry *entry = lock_find_tensor(arena, lock, (*tensor)->name);
        cr_assert_not_null(entry);
        const Op *op = (*tensor)->producer;
        for (int i = 0; op && i < op->call->rule->input_count; i++)
            cr_assert_str_eq(entry_text(arena, entry, entry->line->made_of.at[i]),
                             op->operands[i]->name);
        cr_assert_eq(entry->line->dtype, (*tensor)->dtype);
        cr_assert(same_dims(entry->line->layout->shape, (*tensor)->shape));
        cr_assert_str_eq(layout_text(arena, entry->line->layout),
                         layout_text(arena, plan->homes[(*tensor)->index]->layout));
    }
}

static void check_moves(Arena *arena, const Plan *plan, const Lock *lock) {
    size_t count = 0;
    EACH (step, plan->steps) {
        const Move *move = (*step)->move;
        if (!move)
            continue;
        const LockEntry *entry = map_find_name(&lock->moves.by_name, (*step)->id);
        cr_assert_not_null(entry);
        const Move *read = &entry->line->move;
        cr_assert(read->kind == move->kind && read->axes == move->axes &&
                  read->bytes == move->bytes);
        cr_assert_str_eq(layout_text(arena, read->to), layout_text(arena, move->to));
        cr_assert_str_eq(entry_text(arena, entry, entry->line->reason), (*step)->reason);
        count++;
    }
    cr_assert_eq(lock->moves.count, count);
}

Test(lock, random_plans_read_back_as_they_were) {
    Random random = {3};
    size_t moves = 0;
    for (int round = 0; round < 40; round++) {
        Arena *arena = arena_new();
        PlanRecipe recipe = {.most_ops = 8,
                             .most_axes = 2,
                             .scale = 1,
                             .backward = round % 2,
                             .run_size = round % 3 > 0};
        Diag diag = {.arena = arena};
        const Plan *plan = plan_job(load_plan(arena, random_plan(arena, &random, recipe)), &diag);
        cr_assert_not_null(plan, "%s", diag_text(&diag));
        const Lock *lock = generated_from(arena, plan).lock;
        check_tensors(arena, plan, lock);
        check_moves(arena, plan, lock);
        cr_assert(diff_is_empty(diff_locks(arena, lock, generated_from(arena, plan).lock)));
        moves += lock->moves.count;
        arena_free(arena);
    }
    cr_assert_gt(moves, 40);
}
