// A rerun is not listed. The step that it repeats is marked `again`.
#include "report/steps_text.h"

#include "base/units.h"
#include "report/plan_folds.h"
#include "report/route_text.h"
#include "report/spelling.h"

typedef struct StepLister {
    Page *page;
    const Plan *plan;
    Staging *staging;
    Map reruns; // by what they make
} StepLister;

static void **rerun_slot(StepLister *lister, const Step *step) {
    const void *key[] = {step->outputs[0]->tensor, step->move};
    return map_slot(lister->staging->arena, &lister->reruns, key, sizeof key);
}

static const char *manner_text(StepLister *lister, const Step *step) {
    const Plan *plan = lister->plan;
    bool overlaps = false;
    for (size_t i = 1; step_launches(step) && i <= (size_t)step->lag && !overlaps; i++)
        overlaps = !plan->steps.at[step->index + i]->joins;
    const char *words[] = {
        step->cadence == SG_EACH ? "" : cadence_name(step->cadence), overlaps ? "overlapped" : "",
        plan->programs.at[step->program].phase == SG_WEIGHTS ? "deferred" : "",
        step->phase == PHASE_FORWARD && *rerun_slot(lister, step) ? "again" : ""};
    Text text = {.arena = lister->staging->arena};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        text_add(&text, text.count && *words[i] ? ", " : "");
        text_add(&text, words[i]);
    }
    return text_string(&text);
}

static const char *layouts_text(Staging *staging, const Step *step, TensorValue *const *values,
                                int count) {
    Text text = {.arena = staging->arena};
    for (int i = 0; i < count; i++) {
        text_add(&text, i ? " " : "");
        text_add(&text, staged_text(staging, step->id, values[i]->layout));
    }
    return text_string(&text);
}

static void describe_pass(StepLister *lister, Phase phase) {
    Arena *arena = lister->staging->arena;
    Folder folder = staging_folder(lister->staging);
    EACH (step, lister->plan->steps) {
        if ((*step)->phase == phase && !(*step)->is_rerun) {
            folder_start_step(&folder, lister->staging, *step);
            FOLDER_VALUE(&folder, (*step)->joins);
            folder_text(&folder, manner_text(lister, *step));
            folder_end(&folder);
        }
    }
    Folds folds = folder_finish(&folder);
    if (folds.count)
        page_heading(lister->page, phase == PHASE_FORWARD ? "steps" : "steps of the backward pass");
    Table table = {.arena = arena, .columns = "llrlll"};
    TABLE_ROW(&table, "name", "does", "moves", "runs", "gives", "from");
    EACH (fold, folds) {
        const Step *step = fold->item;
        const Move *move = step->move;
        TABLE_ROW(&table, fold_label(arena, fold),
                  move
                      ? arena_format(arena, "%s%s", step->joins ? "+ " : "", move_text(arena, move))
                      : step->op->call->op_name,
                  step_is_collective(step) ? bytes_text(arena, move->bytes) : "",
                  manner_text(lister, step),
                  layouts_text(lister->staging, step, step->outputs, step->output_count),
                  layouts_text(lister->staging, step, step->inputs, step->input_count));
    }
    page_table(lister->page, &table);
}

void describe_passes(Page *page, const Plan *plan, Staging *staging) {
    Arena *arena = page->out->arena;
    StepLister lister = {page, plan, .staging = staging};
    int64_t counts[2] = {0}; // of ops, then of moves
    double seconds[2] = {0};
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        if (step->is_rerun) {
            *rerun_slot(&lister, step) = *entry;
            counts[!step->op]++;
            seconds[!step->op] += step->seconds * step_runs(plan, step);
        }
    }
    describe_pass(&lister, PHASE_FORWARD);
    describe_pass(&lister, PHASE_BACKWARD);
    Text repeated = {.arena = arena};
    for (int i = 0; i < 2; i++)
        if (counts[i])
            text_format(&repeated, "%s%s in %s", repeated.count ? ", and " : "",
                        count_text(arena, counts[i], i ? "move" : "op"),
                        seconds_text(arena, seconds[i]));
    if (repeated.count)
        page_line(page, "It also repeats what is marked `again`: %s%s.", repeated.at,
                  plan->turns.count ? ", over all stages" : "");
}
