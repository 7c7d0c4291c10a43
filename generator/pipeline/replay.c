// The rules of time and memory: what a stage costs, and when each action of an order runs.
#include "base/numbers.h"
#include "pipeline/stages.h"

PipelineBlock *stage_costs(Arena *arena, const Pipeline *pipeline, const Timetable *timetable) {
    PipelineBlock *costs = NEW_ARRAY(arena, PipelineBlock, timetable->stage_count);
    for (int s = 0; s < timetable->stage_count; s++) {
        const PipelineStage *stage = &timetable->stages[s];
        const PipelineBlock *first = &pipeline->blocks[stage->first], *end = first + stage->count;
        PipelineBlock *cost = &costs[s];
        for (const PipelineBlock *block = first; block < end; block++) {
            cost->time[ACTION_F] += block->time[ACTION_F];
            cost->activations += block->activations;
            cost->fixed += block->fixed;
            if (pipeline->has_backward) {
                cost->time[ACTION_B] += block->time[ACTION_B];
                cost->time[timetable->defers ? ACTION_W : ACTION_B] += block->time[ACTION_W];
                cost->deferred += timetable->defers ? block->deferred : 0;
            }
        }
        if (s > 0 && stage[-1].rank != stage->rank) {
            cost[-1].delay = first[-1].delay;
            cost[-1].time[ACTION_F] += first[-1].send;
            cost->time[ACTION_B] += pipeline->has_backward ? first[-1].send : 0;
        }
    }
    return costs;
}

void orders_allocate(Arena *arena, const Pipeline *pipeline, Timetable *timetable) {
    size_t each = (size_t)action_kinds(pipeline, timetable) * (size_t)timetable->microbatches;
    RankOrder *orders = timetable->orders = NEW_ARRAY(arena, RankOrder, timetable->ranks);
    for (int s = 0; s < timetable->stage_count; s++)
        orders[timetable->stages[s].rank].count += each;
    for (RankOrder *order = orders; order < orders + timetable->ranks; order++)
        *order = (RankOrder){.at = NEW_ARRAY(arena, PipelineAction, order->count)};
}

void timetable_measure(Timetable *timetable, const Pipeline *pipeline, const PipelineBlock *costs) {
    timetable->makespan = timetable->peak = 0;
    for (int rank = 0; rank < timetable->ranks; rank++) {
        RankOrder *order = &timetable->orders[rank];
        int64_t held = 0;
        order->peak = 0;
        EACH (action, *order) {
            const PipelineBlock *cost = &costs[action->stage];
            held += action->kind == ACTION_F   ? cost->activations
                    : action->kind == ACTION_B ? cost->deferred - cost->activations
                                               : -cost->deferred;
            order->peak = max_of(order->peak, held);
            held = pipeline->has_backward ? held : 0;
            timetable->makespan = max_of(timetable->makespan, action->end);
        }
    }
    for (int s = 0; s < timetable->stage_count; s++) {
        RankOrder *order = &timetable->orders[timetable->stages[s].rank];
        order->peak += costs[s].fixed;
        timetable->peak = max_of(timetable->peak, order->peak);
    }
    timetable->fits = !pipeline->limit || timetable->peak <= pipeline->limit;
}

// Each rank runs until it must wait, and goes on the stack again when something is sent to it.
static bool run_orders(Arena *arena, Timetable *timetable, const PipelineBlock *costs, int kinds,
                       int window) {
    int stages = timetable->stage_count, batches = timetable->microbatches, depth = 0;
    size_t left = (size_t)kinds * (size_t)stages * (size_t)batches;
    const PipelineAction **done = NEW_ARRAY(arena, const PipelineAction *, left);
#define DONE(kind, stage, batch) done[((ptrdiff_t)(stage)*kinds + (kind)) * batches + (batch)]
    size_t *cursors = NEW_ARRAY(arena, size_t, timetable->ranks);
    int *stack = NEW_ARRAY(arena, int, timetable->ranks);
    bool *waits = NEW_ARRAY(arena, bool, timetable->ranks);
    for (int rank = 0; rank < timetable->ranks; rank++)
        stack[depth++] = rank;
    while (depth) {
        int rank = stack[--depth];
        const RankOrder *order = &timetable->orders[rank];
        for (; cursors[rank] < order->count; cursors[rank]++, left--) {
            PipelineAction *action = &order->at[cursors[rank]];
            int kind = (int)action->kind, s = action->stage, batch = action->microbatch;
            if (kind >= kinds || s < 0 || s >= stages || batch < 0 || batch >= batches ||
                timetable->stages[s].rank != rank || DONE(kind, s, batch))
                return false;
            int step = kind == ACTION_F ? 1 : kind == ACTION_B ? -1 : 0, from = s - step;
            action->start = cursors[rank] ? action[-1].end : 0;
            if (from >= 0 || batch >= window) {
                bool is_own = from == s || from == stages;
                const PipelineAction *cause = from < 0 ? DONE(kind, stages - 1, batch - window)
                                              : is_own ? DONE(kind - 1, s, batch)
                                                       : DONE(kind, from, batch);
                if ((waits[rank] = !cause))
                    break;
                int64_t delay = is_own || from < 0 ? 0 : costs[min_of(from, s)].delay;
                action->start = max_of(action->start, cause->end + delay);
            }
            action->end = action->start + costs[s].time[kind];
            DONE(kind, s, batch) = action;
            int to = (s + step) % stages; // from the last stage, round to the first
            if (to >= 0 && waits[timetable->stages[to].rank]) {
                stack[depth++] = timetable->stages[to].rank;
                waits[stack[depth - 1]] = false;
            }
        }
    }
#undef DONE
    for (int rank = 0; rank < timetable->ranks; rank++)
        if (waits[rank])
            return false;
    return !left;
}

bool timetable_replay(const Arena *parent, Timetable *timetable, const Pipeline *pipeline) {
    Arena *arena = arena_scratch(parent);
    const PipelineBlock *costs = stage_costs(arena, pipeline, timetable);
    bool runs = run_orders(arena, timetable, costs, action_kinds(pipeline, timetable),
                           entry_window(pipeline));
    if (runs)
        timetable_measure(timetable, pipeline, costs);
    arena_free(arena);
    return runs;
}
