// A plan's tensors and steps with alike layers folded, and its traffic added up, for its reports.
#pragma once

#include "base/fold.h"
#include "schedule/plan.h"

// Each item is a tensor's home Copy.
Folds fold_tensors(Arena *arena, const Plan *plan);

// Each item is a Step, and each weight the seconds of all that it stands for.
Folds fold_steps(Arena *arena, const Plan *plan, Phase phase);

// Those of both phases that move data between ranks, the costliest first.
Folds fold_collectives(Arena *arena, const Plan *plan);

// These start a row with what makes two tensors, or two steps, alike.
void folder_start_tensor(Folder *folder, const TensorValue *home);
void folder_start_step(Folder *folder, const Step *step);

enum { MOVE_KIND_COUNT = SG_EXCHANGE + 1 };

// The collectives over one set of axes.
typedef struct Traffic {
    AxisSet axes;
    int64_t count, bytes, bytes_by_kind[MOVE_KIND_COUNT];
    double seconds;
} Traffic;

typedef VEC(Traffic) Traffics;

// The most bytes first.
Traffics traffic_by_axes(Arena *arena, const Plan *plan);
