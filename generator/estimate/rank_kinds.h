// Ranks that hold the same tensors take the same steps, so one of each kind is simulated.
#pragma once

#include "schedule/plan.h"

typedef struct RankKind {
    int coords[SG_MAX_AXES]; // of the first such rank
} RankKind;

typedef VEC(RankKind) RankKinds;

// Just one, unless something is placed with `On`.
RankKinds rank_kinds(Arena *arena, const Plan *plan);

static inline bool kind_holds(const RankKind *kind, const Layout *layout) {
    return !layout->placed || sg_is_held(layout->mesh, layout->at, kind->coords);
}

// The steps of each program start at these indices, and there is one more for the end.
const size_t *program_starts(Arena *arena, const Plan *plan);

// Transfers count as their receiver's.
static inline bool kind_runs(const RankKind *kind, const Plan *plan, const sg_program *program) {
    return program->peer < 0 || program->peer == kind->coords[plan->job->constraints.pipeline.axis];
}
