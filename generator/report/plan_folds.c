#include "report/plan_folds.h"

#include "base/numbers.h"

#include <stdlib.h>

static void fold_layout(Folder *folder, Staging *staging, const Layout *layout) {
    const void *key[] = {layout->unplaced, layout->placed
                                               ? staged_text(staging, folder->row.item_name, layout)
                                               : NULL};
    FOLDER_VALUE(folder, key);
}

void folder_start_tensor(Folder *folder, Staging *staging, const TensorValue *home) {
    const Tensor *tensor = home->tensor;
    const char traits[] = {(char)home->is_output, (char)tensor->role, (char)tensor->dtype};
    folder_start(folder, tensor->name, home);
    fold_layout(folder, staging, home->layout);
    FOLDER_VALUE(folder, traits);
}

Folds fold_tensors(Arena *arena, const Plan *plan) {
    Staging none = {arena, .axis = -1};
    Folder folder = folder_new(arena);
    EACH (tensor, plan->tensors) {
        folder_start_tensor(&folder, &none, plan->homes[(*tensor)->index]);
        folder_end(&folder);
    }
    return folder_finish(&folder);
}

void folder_start_step(Folder *folder, Staging *staging, const Step *step) {
    folder_start(folder, step->id, step);
    folder_text(folder, step->op ? step->op->call->op_name : step->reason);
    for (int i = 0; i < step->input_count + step->output_count; i++)
        fold_layout(folder, staging, step_operand(step, i)->layout);
    if (step->move) {
        FOLDER_VALUE(folder, step->move->bytes);
        FOLDER_VALUE(folder, step->move->axes);
    }
}

static bool receives(const Plan *plan, const RankKind *rank, const Step *step) {
    return step_is_collective(step) && kind_holds(rank, step->outputs[0]->layout) &&
           kind_runs(rank, plan, &plan->programs.at[step->program]);
}

static Launch launch_of(const Plan *plan, const RankKind *rank, const Step *first) {
    Step *const *steps = plan->steps.at;
    Launch launch = {.runs = step_runs(plan, first)};
    size_t at = first->index;
    do {
        if (!receives(plan, rank, steps[at]))
            continue;
        if (!launch.move_count++ || steps[at]->move->bytes > launch.largest->move->bytes)
            launch.largest = steps[at];
        launch.bytes = saturating_add(launch.bytes, steps[at]->move->bytes);
        launch.seconds += steps[at]->seconds;
    } while (++at < plan->steps.count && steps[at]->joins);
    for (; launch.move_count && at <= first->index + (size_t)first->lag; at++)
        if (!step_is_collective(steps[at]) && kind_holds(rank, steps[at]->outputs[0]->layout) &&
            (steps[at]->cadence == SG_EACH || steps[at]->cadence == first->cadence))
            launch.behind += steps[at]->seconds;
    launch.behind = launch.behind < launch.seconds / 100 ? 0 : launch.behind;
    return launch;
}

Launches busiest_launches(Arena *arena, const Plan *plan, RankKind *rank) {
    RankKinds kinds = rank_kinds(arena, plan);
    const RankKind *busiest = kinds.at;
    int64_t most = 0;
    EACH (kind, kinds) {
        int64_t bytes = 0;
        EACH (step, plan->steps)
            if (receives(plan, kind, *step))
                bytes = saturating_add(
                    bytes, saturating_mul((*step)->move->bytes, step_runs(plan, *step)));
        busiest = bytes > most ? kind : busiest;
        most = max_of(most, bytes);
    }
    if (rank)
        *rank = *busiest;
    Launches launches = {0};
    EACH (step, plan->steps) {
        Launch launch = step_launches(*step) ? launch_of(plan, busiest, *step) : (Launch){0};
        if (launch.move_count)
            PUSH(arena, launches, launch);
    }
    return launches;
}

Folds fold_collectives(Staging *staging, Launches launches) {
    Folder folder = staging_folder(staging);
    EACH (launch, launches) {
        folder_start_step(&folder, staging, launch->largest);
        folder.row.item = launch;
        FOLDER_VALUE(&folder, launch->move_count);
        FOLDER_VALUE(&folder, launch->runs);
        FOLDER_VALUE(&folder, launch->bytes);
        FOLDER_VALUE(&folder, launch->seconds);
        FOLDER_VALUE(&folder, launch->behind);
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

Traffics traffic_by_axes(Arena *arena, Launches launches) {
    Traffic *all = NEW_ARRAY(arena, Traffic, 1 << SG_MAX_AXES);
    EACH (launch, launches) {
        const Move *move = launch->largest->move;
        Traffic *traffic = &all[move->axes];
        int64_t *of_kind = &traffic->bytes_by_kind[move->kind];
        int64_t bytes = saturating_mul(launch->bytes, launch->runs);
        traffic->axes = move->axes;
        traffic->count += launch->runs;
        traffic->bytes = saturating_add(traffic->bytes, bytes);
        traffic->seconds += launch->seconds * launch->runs;
        *of_kind = saturating_add(*of_kind, bytes);
    }
    qsort(all, 1 << SG_MAX_AXES, sizeof *all, compare_traffic);
    Traffics used = {0};
    for (int i = 0; i < 1 << SG_MAX_AXES; i++)
        if (all[i].count)
            PUSH(arena, used, all[i]);
    return used;
}
