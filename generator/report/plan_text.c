#include "report/plan_text.h"

#include "base/numbers.h"
#include "base/units.h"
#include "layout/shards.h"
#include "report/plan_folds.h"
#include "report/route_text.h"
#include "report/spelling.h"
#include "report/totals.h"

#include <inttypes.h>
#include <math.h>

enum { COSTLIEST_LISTED = 8 };

static void describe_gap(Page *page, const Plan *plan) {
    if (plan->gap >= 0)
        page_line(page, "within %.2f%% of optimal, by the search's lower bound%s",
                  fmax(ceil(plan->gap * 1e4), 1) / 100,
                  plan->job->constraints.memory ? ", which ignores the memory limit" : "");
}

static void describe_costliest(Page *page, const Plan *plan) {
    Arena *arena = page->out->arena;
    Folds folds = fold_collectives(arena, plan);
    page_heading(page, folds.count ? "costliest collectives" : "no data moves between ranks");
    Table table = {.arena = arena, .columns = "llrrrl"};
    TABLE_ROW(&table, "name", "over", "count", "traffic", "time", "reason");
    for (size_t i = 0; i < folds.count && i < COSTLIEST_LISTED; i++) {
        const Fold *fold = &folds.at[i];
        const Step *step = fold->item;
        TABLE_ROW(&table, fold_name(arena, fold),
                  axes_text(arena, &plan->target->mesh, step->move->axes),
                  arena_format(arena, "%" PRId64, fold->count),
                  bytes_text(arena, saturating_mul(step->move->bytes, fold->count)),
                  seconds_text(arena, fold->weight), fold_text(arena, fold, step->reason));
    }
    page_table(page, &table);
}

static void describe_traffic(Page *page, const Plan *plan) {
    Arena *arena = page->out->arena;
    Traffics traffics = traffic_by_axes(arena, plan);
    if (traffics.count)
        page_heading(page, "traffic by axis");
    Table table = {.arena = arena, .columns = "lrrr"};
    TABLE_ROW(&table, "over", "count", "traffic", "time");
    EACH (traffic, traffics)
        TABLE_ROW(&table, axes_text(arena, &plan->target->mesh, traffic->axes),
                  arena_format(arena, "%" PRId64, traffic->count),
                  bytes_text(arena, traffic->bytes), seconds_text(arena, traffic->seconds));
    page_table(page, &table);
}

static void describe_tensors(Page *page, Speller *speller, const Plan *plan) {
    Arena *arena = page->out->arena;
    page_heading(page, "inputs, parameters, state and outputs");
    Table table = {.arena = arena, .columns = "lllllll"};
    TABLE_ROW(&table, "name", "role", "type", "shape", "layout", "largest shard", "");
    Folds folds = fold_tensors(arena, plan);
    EACH (fold, folds) {
        const TensorValue *home = fold->item;
        sg_role role = home->tensor->role;
        if (role == SG_COMPUTED && !home->is_output)
            continue;
        const Spelling *spelling = spell(speller, home->layout);
        TABLE_ROW(&table, fold_name(arena, fold), role == SG_COMPUTED ? "output" : role_name(role),
                  sg_dtype_name(home->tensor->dtype), spelling->shape, spelling->text,
                  spelling->local, balance_name(layout_balance(home->layout)));
    }
    page_table(page, &table);
}

static const char *layouts_text(Speller *speller, TensorValue *const *copies, int count) {
    Text text = {.arena = speller->arena};
    for (int i = 0; i < count; i++) {
        text_add(&text, i ? " " : "");
        text_add(&text, spell(speller, copies[i]->layout)->text);
    }
    return text_string(&text);
}

static void describe_steps(Page *page, Speller *speller, const Plan *plan, Phase phase) {
    Arena *arena = page->out->arena;
    Folds folds = fold_steps(arena, plan, phase);
    if (folds.count)
        page_heading(page, phase == PHASE_FORWARD  ? "steps"
                           : phase == PHASE_UPDATE ? "steps of the update"
                                                   : "steps of the backward pass");
    Table table = {.arena = arena, .columns = "llrll"};
    TABLE_ROW(&table, "name", "does", "moves", "gives", "from");
    EACH (fold, folds) {
        const Step *step = fold->item;
        const Move *move = step->move;
        TABLE_ROW(&table, fold_name(arena, fold),
                  move ? move_text(arena, move) : step->op->call->op_name,
                  step_is_collective(step) ? bytes_text(arena, move->bytes) : "",
                  layouts_text(speller, step->outputs, step->output_count),
                  layouts_text(speller, step->inputs, step->input_count));
    }
    page_table(page, &table);
}

void plan_describe(Page *page, const Plan *plan) {
    Speller speller = {.arena = page->out->arena};
    page_heading(page, "%s on %s", plan->job->name, mesh_text(speller.arena, &plan->target->mesh));
    totals_describe(page, &plan->totals);
    describe_gap(page, plan);
    describe_costliest(page, plan);
    describe_traffic(page, plan);
    describe_tensors(page, &speller, plan);
    describe_steps(page, &speller, plan, PHASE_FORWARD);
    describe_steps(page, &speller, plan, PHASE_BACKWARD);
    describe_steps(page, &speller, plan, PHASE_UPDATE);
}
