// Starts from balanced splits, and moves one block at a time while that is no worse.
#include "base/numbers.h"
#include "pipeline/balance.h"
#include "pipeline/bound.h"
#include "pipeline/fixed.h"
#include "pipeline/stages.h"

#include <string.h>

static int draw(uint64_t *state, int below) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int)((*state >> 32) * (uint64_t)below >> 32);
}

static bool is_better(const Timetable *a, const Timetable *b) {
    if ((!a->fits || !b->fits) && a->peak != b->peak)
        return a->peak < b->peak;
    return a->makespan != b->makespan ? a->makespan < b->makespan : a->stage_count < b->stage_count;
}

static int64_t measure(const Pipeline *pipeline, ScheduleKind kind, Timetable *timetable) {
    Arena *arena = arena_new();
    order_fixed(arena, pipeline, kind, timetable);
    arena_free(arena);
    return (int64_t)timetable->stage_count * timetable->microbatches + pipeline->block_count;
}

Timetable pipeline_schedule(Arena *arena, const Pipeline *pipeline) {
    ScheduleKind kind = pipeline->kind == SCHEDULE_AUTO ? SCHEDULE_1F1B : pipeline->kind;
    int ranks = (int)min_of(pipeline->ranks, pipeline->block_count);
    int chunks = (int)min_of(max_of(1, pipeline->chunks), pipeline->block_count / ranks);
    int count = pipeline->stages ? pipeline->stage_count : ranks * chunks;
    size_t size = (size_t)count * sizeof(PipelineStage);
    Timetable best = {.stages = arena_alloc(arena, 1, size),
                      .stage_count = count,
                      .ranks = pipeline->ranks,
                      .microbatches = pipeline->microbatches,
                      .bound = pipeline_bound(pipeline)};
    if (pipeline->stages) {
        memcpy(best.stages, pipeline->stages, size);
    } else {
        int *in_flight = NEW_ARRAY(arena, int, ranks);
        for (int s = 0; s < count; s++) {
            best.stages[s].rank = s % ranks;
            in_flight[s % ranks] = fixed_in_flight(pipeline, kind, count, s % ranks);
        }
        balance_stages(pipeline, best.stages, count, in_flight);
        int64_t effort = pipeline->effort ? pipeline->effort : EFFORT_FULL;
        effort -= measure(pipeline, kind, &best);
        Timetable trial = best;
        trial.stages = arena_alloc(arena, 1, size);
        uint64_t random = 0;
        for (int tries = 4 * count * count; effort > 0 && tries > 0; tries--) {
            memcpy(trial.stages, best.stages, size);
            trial.stages[draw(&random, count)].count++;
            if (!--trial.stages[draw(&random, count)].count)
                continue;
            for (int s = 1; s < count; s++)
                trial.stages[s].first = trial.stages[s - 1].first + trial.stages[s - 1].count;
            effort -= 2 * measure(pipeline, kind, &trial);
            if (!is_better(&best, &trial)) {
                Timetable former = best;
                best = trial, trial = former;
            }
        }
    }
    order_fixed(arena, pipeline, kind, &best);
    return best;
}
