// A plan's tensors and steps with alike layers folded, and its traffic added up, for its reports.
#pragma once

#include "estimate/rank_kinds.h"
#include "report/staging.h"

// Each item is a tensor's home value.
Folds fold_tensors(Arena *arena, const Plan *plan);

// One collective as the transport gets it: a move, or a bucket of them.
typedef struct Launch {
    const Step *largest; // which names it
    int move_count, runs;

    // Of one run.
    int64_t bytes;
    double seconds;
    double behind; // the time of the local steps between its start and the wait for it
} Launch;

static inline bool step_launches(const Step *step) {
    return step_is_collective(step) && !step->joins;
}

typedef VEC(Launch) Launches;

// Those of the rank that receives the most, which `*rank` gets if it is given.
Launches busiest_launches(Arena *arena, const Plan *plan, RankKind *rank);

// Each item is a Launch, and each weight the seconds of all its runs. The costliest come first.
Folds fold_collectives(Staging *staging, Launches launches);

// These start a row with what makes two tensors, or two steps, alike.
void folder_start_tensor(Folder *folder, Staging *staging, const TensorValue *home);
void folder_start_step(Folder *folder, Staging *staging, const Step *step);

enum { MOVE_KIND_COUNT = SG_EXCHANGE + 1 };

// The collectives over one set of axes, in a whole step. A bucket counts once.
typedef struct Traffic {
    AxisSet axes;
    int64_t count, bytes, bytes_by_kind[MOVE_KIND_COUNT];
    double seconds;
} Traffic;

typedef VEC(Traffic) Traffics;

// The most bytes first.
Traffics traffic_by_axes(Arena *arena, Launches launches);
