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

static Folds finish_steps(Folder *folder) {
    Folds folds = folder_finish(folder);
    EACH (fold, folds)
        fold->weight = ((const Step *)fold->item)->seconds * (double)fold->count;
    return folds;
}

Folds fold_steps(Arena *arena, const Plan *plan, Phase phase) {
    Folder folder = folder_new(arena);
    EACH (step, plan->steps) {
        if ((*step)->phase == phase) {
            folder_start_step(&folder, *step);
            folder_end(&folder);
        }
    }
    return finish_steps(&folder);
}

Folds fold_collectives(Arena *arena, const Plan *plan) {
    Folder folder = folder_new(arena);
    EACH (step, plan->steps) {
        if (step_is_collective(*step)) {
            folder_start_step(&folder, *step);
            folder_end(&folder);
        }
    }
    Folds folds = finish_steps(&folder);
    folds_sort_by_weight(&folds);
    return folds;
}

static int compare_traffic(const void *left, const void *right) {
    const Traffic *a = left, *b = right;
    return a->bytes == b->bytes ? a->axes - b->axes : a->bytes > b->bytes ? -1 : 1;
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
        traffic->count++;
        traffic->bytes = saturating_add(traffic->bytes, move->bytes);
        traffic->seconds += (*step)->seconds;
        *of_kind = saturating_add(*of_kind, move->bytes);
    }
    qsort(all, 1 << SG_MAX_AXES, sizeof *all, compare_traffic);
    Traffics used = {0};
    for (int i = 0; i < 1 << SG_MAX_AXES; i++)
        if (all[i].count)
            PUSH(arena, used, all[i]);
    return used;
}
