// A schedule can give up time for memory too, by keeping fewer micro-batches in flight. That may
// cost less than recomputing, so both outlines get a quick search, and the better one a thorough
// search.
#include "driver/timetable.h"

#include <string.h>

// The scheduler's count of memory is rough. Where it proves too low, so does the next limit.
enum { MOST_TRIES = 3 };

// For each pass that a schedule has at the least.
enum { EFFORT_PER_PASS = 12000 };

typedef struct Contest {
    Costs *costs;
    int64_t limit;
    Outline best;
    Totals totals;
    Plan *plan; // of `best`, if it was kept
} Contest;

static bool fits(const Contest *contest, Totals totals) {
    return !contest->limit || totals.peak_bytes <= contest->limit;
}

// Plans are kept in `lasting`, if that is given.
static void enter(Contest *contest, Arena *lasting, Outline outline, int64_t effort) {
    outline.thrift.effort = effort;
    outline.thrift.limit = outline.thrift.limit ? outline.thrift.limit : contest->limit;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        Arena *arena = lasting ? lasting : arena_scratch(contest->costs->strategies->arena);
        Plan *plan = schedule_plan(arena, contest->costs, &outline, NULL);
        Totals totals = plan->totals;
        bool was_misled = plan->timetable.fits && !fits(contest, totals);
        if (!lasting)
            arena_free(arena);
        // The lowest peak must not depend on the limit, so that it is one that can be met.
        bool is_lowest =
            outline.thrift.limit == 1 && totals.peak_bytes < contest->totals.peak_bytes;
        if (fits(contest, contest->totals)
                ? fits(contest, totals) && totals.seconds < contest->totals.seconds
                : fits(contest, totals) || is_lowest)
            *contest =
                (Contest){contest->costs, contest->limit, outline, totals, lasting ? plan : NULL};
        if (!was_misled)
            return;
        outline.thrift.limit = max_of(
            outline.thrift.limit - (totals.peak_bytes - contest->limit) - contest->limit / 100, 2);
    }
}

Plan *plan_best_timetable(Arena *arena, Costs *costs, const Outline *quickest, const Outline *lean,
                          Outline *chosen) {
    const Job *job = costs->strategies->job;
    const Pipelining *wish = &job->constraints.pipeline;
    Plan *published = schedule_plan(arena, costs, lean, NULL);
    Contest contest = {costs, job->constraints.memory, *lean, published->totals, published};
    if (wish->kind == SCHEDULE_AUTO || !wish->stages.count) {
        bool differ = lean->thrift.prices || lean->thrift.converts_again ||
                      lean->thrift.overlaps != quickest->thrift.overlaps ||
                      memcmp(lean->strategies, quickest->strategies,
                             lean->factor_graph->vertices.count * sizeof *lean->strategies) != 0;
        if (differ) {
            enter(&contest, NULL, *lean, EFFORT_QUICK);
            enter(&contest, NULL, *quickest, EFFORT_QUICK);
        }
        enter(&contest, arena, contest.best,
              min_of(EFFORT_FULL,
                     (int64_t)EFFORT_PER_PASS * job->stage_ranks * job->graph->microbatches));
        Outline leanest = *lean;
        leanest.thrift.limit = 1;
        if (!fits(&contest, contest.totals))
            enter(&contest, NULL, leanest, EFFORT_QUICK);
    }
    *chosen = contest.best;
    return contest.plan ? contest.plan : schedule_plan(arena, costs, chosen, NULL);
}
