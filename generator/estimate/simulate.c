#include "estimate/simulate.h"

#include "estimate/memory.h"
#include "estimate/time.h"

void simulate(Plan *plan) {
    Arena *scratch = arena_scratch(plan->arena);
    RankKinds kinds = rank_kinds(scratch, plan);
    simulate_time(scratch, plan, kinds);
    simulate_memory(scratch, plan, kinds);
    arena_free(scratch);
}

TensorValues values_at_peak(Arena *arena, const Plan *plan, const Step **step) {
    TensorValues live = {0};
    EACH (value, plan->values)
        if ((*value)->buffer->owner == *value && (*value)->buffer->copies_at_peak)
            PUSH(arena, live, *value);
    *step = plan->peak_step;
    return live;
}
