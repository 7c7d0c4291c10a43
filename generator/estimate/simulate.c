#include "estimate/simulate.h"

#include "estimate/memory.h"
#include "estimate/time.h"
#include "ir/framework.h"
#include "schedule/steps.h"

void simulate(Plan *plan) {
    Arena *scratch = arena_scratch(plan->arena);
    RankKinds kinds = rank_kinds(scratch, plan);
    simulate_time(scratch, plan, kinds);
    // The scheduler's own figures are rough, and in its own units.
    plan->timetable.makespan = 0;
    for (int rank = 0; rank < plan->timetable.ranks; rank++) {
        RankOrder *order = &plan->timetable.orders[rank];
        order->peak = 0;
        EACH (action, *order)
            plan->timetable.makespan = max_of(plan->timetable.makespan, action->end);
    }
    const Framework *framework = plan->job->framework;
    if (framework && framework->count_memory)
        framework->count_memory(scratch, plan);
    else
        simulate_memory(scratch, plan, kinds);
    arena_free(scratch);
}

void simulate_on_new_hardware(Plan *plan) {
    Arena *scratch = arena_scratch(plan->arena);
    EACH (step, plan->steps)
        price_step(&plan->target->hardware, *step);
    simulate_time(scratch, plan, rank_kinds(scratch, plan));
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
