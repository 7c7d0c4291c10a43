#include "diff/diff.h"
#include "emit/generated.h"
#include "support/load.h"
#include "support/random_plan.h"

#include <criterion/criterion.h>
#include <string.h>

static void check_tensors(Arena *arena, const Plan *plan, const Lock *lock) {
    cr_assert_eq(lock->tensors.count, plan->tensors.count);
    EACH (tensor, plan->tensors) {
        const LockEntry *entry = lock_find_tensor(arena, lock, (*tensor)->name);
        cr_assert_not_null(entry);
        const Op *op = (*tensor)->producer;
        if (entry->line->result) {
            cr_assert_eq(op->results.at[entry->line->result], *tensor);
            cr_assert_str_eq(entry_text(arena, entry, entry->line->made_of.at[0]), op_id(op));
        }
        cr_assert_eq(entry->line->of_optimizer,
                     (*tensor)->of_optimizer && (*tensor)->role == SG_STATE);
        for (int i = 0; op && !entry->line->result && i < op->call->rule->input_count; i++)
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
        cr_assert_str_eq(layout_text(arena, read->from), layout_text(arena, move->from));
        cr_assert_str_eq(layout_text(arena, read->to), layout_text(arena, move->to));
        cr_assert_str_eq(entry_text(arena, entry, entry->line->reason), (*step)->reason);
        count++;
    }
    cr_assert_eq(lock->moves.count, count);
}

// Works each lag out again from the step that a line waits `until`.
static void check_steps(Arena *arena, const Plan *plan, const Lock *lock) {
    size_t end = 0;
    EACH (each, plan->steps) {
        const Step *step = *each;
        const LockSection *section = step->move       ? &lock->moves
                                     : step->is_rerun ? &lock->reruns
                                                      : &lock->tensors;
        const LockEntry *entry = map_find_name(&section->by_name, step->id);
        cr_assert_not_null(entry, "%s", step->id);
        const LockLine *line = entry->line;
        cr_assert(line->phase == step->phase && line->cadence == step->cadence &&
                  line->joins == step->joins && line->runs == step_runs(plan, step));
        if (!step->move)
            continue;
        for (end = line->joins ? end : step->index + 1; end < plan->steps.count; end++) {
            const Step *next = plan->steps.at[end];
            if (line->until ? !strcmp(next->id, entry_text(arena, entry, line->until))
                            : line->joins || !next->joins)
                break;
        }
        cr_assert_eq(end, step->index + 1 + (size_t)step->lag, "%s", step->id);
    }
    cr_assert_arr_eq(lock->totals.memory, plan->totals.memory, sizeof plan->totals.memory);
}

Test(lock, layers_read_back_on_the_ranks_of_their_stages) {
    static const char *const pipelines[] = {"pp", "{axis: pp, schedule: 1f1b, chunks: 3}",
                                            "{axis: pp, stages: [layers.2.y, layers.3, layers.9]}"};
    for (size_t i = 0; i < COUNT_OF(pipelines); i++) {
        Arena *arena = arena_new();
        const char *text = arena_format(
            arena,
            "mesh: {pp: 4, dp: 2}\nmodules:\n  block:\n    inputs: [x]\n    params: {w: [64, 64]}\n"
            "    ops: [h = x @ w, y = x + tanh(h)]\n    outputs: [y]\ninputs: {x: [512, 64]}\n"
            "ops: ['layers = block(x, repeat=14)', loss = mean(layers)]\noutputs: [loss]\n"
            "backward: loss\noptimizer: adamw\nmicrobatches: 5\nhardware: {flops: 1e9}\n"
            "layouts: {x: {dp: S(0)}, param **: {dp: S(0)}}\npipeline: %s\n",
            pipelines[i]);
        const Plan *plan = plan_job(load_plan(arena, text), &(Diag){.arena = arena});
        const Lock *lock = generated_from(arena, plan).lock;
        check_tensors(arena, plan, lock);
        check_moves(arena, plan, lock);
        check_steps(arena, plan, lock);
        arena_free(arena);
    }
}

Test(lock, random_plans_read_back_as_they_were) {
    Random random = {3};
    size_t moves = 0, reruns = 0;
    for (int round = 0; round < 40; round++) {
        Arena *arena = arena_new();
        PlanRecipe recipe = {.most_ops = 8,
                             .most_axes = 2,
                             .scale = 1,
                             .backward = round % 2,
                             .run_size = round % 3 > 0,
                             .formulas = round % 3 == 2 && round % 5 > 0,
                             .extras = round % 5 == 0,
                             .whole_step = round % 4 > 1,
                             .pipeline = round % 7 < 2};
        Diag diag = {.arena = arena};
        const Plan *plan = plan_job(load_plan(arena, random_plan(arena, &random, recipe)), &diag);
        cr_assert_not_null(plan, "%s", diag_text(&diag));
        const Lock *lock = generated_from(arena, plan).lock;
        check_tensors(arena, plan, lock);
        check_moves(arena, plan, lock);
        check_steps(arena, plan, lock);
        reruns += lock->reruns.count;
        cr_assert(diff_is_empty(diff_locks(arena, lock, generated_from(arena, plan).lock)));
        moves += lock->moves.count;
        arena_free(arena);
    }
    cr_assert_gt(moves, 40);
    cr_assert_gt(reruns, 0);
}
