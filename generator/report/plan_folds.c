#include "report/plan_folds.h"

#include "base/numbers.h"

#include <stdlib.h>

void folder_start_tensor(Folder *folder, const TensorValue *home) {
    const Tensor *tensor = home->tensor;
    const char traits[] = {(char)home->is_output, (char)tensor->role, (char)tensor->dtype};
    folder_start(folder, tensor->name, home);
    FOLDER_VALUE(folder, home->layout);
    FOLDER_VALUE(folder, traits);
}

Folds fold_tensors(Arena *arena, const Plan *plan) {
    Folder folder = folder_new(arena);
    EACH (tensor, plan->tensors) {
        folder_start_tensor(&folder, plan->homes[(*tensor)->index]);
        folder_end(&folder);
    }
    return folder_finish(&folder);
}

void folder_start_step(Folder *folder, const Step *step) {
    folder_start(folder, step->id, step);
    folder_text(folder, step->op ? step->op->call->op_name : step->reason);
    for (int i = 0; i < step->input_count; i++)
        FOLDER_VALUE(folder, step->inputs[i]->layout);
    for (int i = 0; i < step->output_count; i++)
        FOLDER_VALUE(folder, step->outputs[i]->layout);
    if (step->move) {
        FOLDER_VALUE(folder, step->move->bytes);
        FOLDER_VALUE(folder, step->move->axes);
    }
}

Launch launch_of(const Plan *plan, const Step *first) {
    Step *const *steps = plan->steps.at;
    Launch launch = {first, .runs = step_runs(plan, first)};
    size_t at = first->index;
    do {
        launch.move_count++;
        launch.bytes = saturating_add(launch.bytes, steps[at]->move->bytes);
        launch.seconds += steps[at]->seconds;
        if (steps[at]->move->bytes > launch.largest->move->bytes)
            launch.largest = steps[at];
    } while (++at < plan->steps.count && steps[at]->joins);
    for (; at <= first->index + (size_t)first->lag; at++)
        if (!step_is_collective(steps[at]) &&
            (steps[at]->cadence == SG_EACH || steps[at]->cadence == first->cadence))
            launch.behind += steps[at]->seconds;
    return launch;
}

Folds fold_collectives(Arena *arena, const Plan *plan) {
    Folder folder = folder_new(arena);
    EACH (step, plan->steps) {
        if (!step_launches(*step))
            continue;
        Launch launch = launch_of(plan, *step);
        folder_start_step(&folder, launch.largest);
        folder.row.item = arena_copy(arena, &launch, sizeof launch);
        FOLDER_VALUE(&folder, launch.move_count);
        FOLDER_VALUE(&folder, launch.runs);
        FOLDER_VALUE(&folder, launch.bytes);
        FOLDER_VALUE(&folder, launch.seconds);
        FOLDER_VALUE(&folder, launch.behind);
        folder_end(&folder);
    }
    Folds folds = folder_finish(&folder);
    EACH (fold, folds) {
        const Launch *launch = fold->item;
        fold->weight = launch->seconds * launch->runs * (double)fold->count;
    }
    folds_sort_by_weight(&folds);
    return folds;
}

static int compare_traffic(const void *left, const void *right) {
    const Traffic *a = left, *b = right;
    return a->bytes == b->bytes ? a->axes - b->axes : a->bytes > b->bytes ? -1 : 1;
}

double exposed_seconds(const Plan *plan) {
    double local = 0;
    EACH (step, plan->steps)
        local += step_is_collective(*step) ? 0 : (*step)->seconds * step_runs(plan, *step);
    return plan->totals.seconds - local > local * 1e-9 ? plan->totals.seconds - local : 0;
}

Traffics traffic_by_axes(Arena *arena, const Plan *plan) {
    Traffic *all = NEW_ARRAY(arena, Traffic, 1 << SG_MAX_AXES);
    EACH (step, plan->steps) {
        if (!step_is_collective(*step))
            continue;
        const Move *move = (*step)->move;
        Traffic *traffic = &all[move->axes];
        int64_t *of_kind = &traffic->bytes_by_kind[move->kind];
        traffic->axes = move->axes;
        int runs = step_runs(plan, *step);
        int64_t bytes = saturating_mul(move->bytes, runs);
        traffic->count += (*step)->joins ? 0 : runs;
        traffic->bytes = saturating_add(traffic->bytes, bytes);
        traffic->seconds += (*step)->seconds * runs;
        *of_kind = saturating_add(*of_kind, bytes);
    }
    qsort(all, 1 << SG_MAX_AXES, sizeof *all, compare_traffic);
    Traffics used = {0};
    for (int i = 0; i < 1 << SG_MAX_AXES; i++)
        if (all[i].count)
            PUSH(arena, used, all[i]);
    return used;
}
