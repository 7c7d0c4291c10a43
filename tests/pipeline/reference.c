#include "reference.h"

#include "base/numbers.h"
#include "base/text.h"

#include <criterion/criterion.h>

// Criterion reports every assertion that holds, which is slow for millions.
#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            cr_assert_fail("seed %ld: %s", seed, #condition);                                      \
    } while (0)

Pipeline random_pipeline(Arena *arena, Random *random, int most_blocks, int most_ranks,
                         int most_microbatches) {
    Pipeline pipeline = {.effort = EFFORT_QUICK};
    pipeline.block_count = random_between(random, 1, most_blocks);
    pipeline.ranks = random_between(random, 1, most_ranks);
    pipeline.microbatches = random_between(random, 1, most_microbatches);
    pipeline.has_backward = random_between(random, 0, 5);
    pipeline.may_defer = random_between(random, 0, 3);
    PipelineBlock *blocks = NEW_ARRAY(arena, PipelineBlock, pipeline.block_count);
    int most_send = 3 * random_between(random, 0, 1), most_fixed = 9 * random_between(random, 0, 1);
    int memory = 0;
    for (PipelineBlock *block = blocks; block < blocks + pipeline.block_count; block++) {
        for (int kind = 0; kind < ACTION_KINDS; kind++)
            block->time[kind] = random_between(random, 0, 20);
        block->activations = random_between(random, 0, 6);
        block->deferred = random_between(random, 0, 6);
        block->fixed = random_between(random, 0, most_fixed);
        block->send = random_between(random, 0, most_send);
        block->delay = random_between(random, 0, 5);
        memory += (int)(block->activations + block->fixed);
    }
    pipeline.blocks = blocks;
    pipeline.limit = random_between(random, 0, 3) ? random_between(random, 1, 2 * memory + 1) : 0;
    return pipeline;
}

Pipeline uniform_pipeline(Arena *arena, int blocks, int ranks, int microbatches, int64_t forward,
                          int64_t backward, int64_t weights) {
    PipelineBlock *all = NEW_ARRAY(arena, PipelineBlock, blocks);
    for (int i = 0; i < blocks; i++)
        all[i] = (PipelineBlock){{forward, backward, weights}, .activations = 1, .deferred = 1};
    return (Pipeline){all, blocks, ranks, microbatches, .has_backward = true, .may_defer = true};
}

const char *order_text(Arena *arena, const RankOrder *order) {
    Text text = {.arena = arena};
    EACH (action, *order)
        text_format(&text, "%s%d%c%d", text.count ? " " : "", action->stage, "FBW"[action->kind],
                    action -> microbatch);
    return text_string(&text);
}

static PipelineBlock sum_of(const Pipeline *pipeline, PipelineStage stage) {
    PipelineBlock sum = {0};
    for (int i = stage.first; i < stage.first + stage.count; i++) {
        for (int kind = 0; kind < ACTION_KINDS; kind++)
            sum.time[kind] += pipeline->blocks[i].time[kind];
        sum.activations += pipeline->blocks[i].activations;
        sum.deferred += pipeline->blocks[i].deferred;
        sum.fixed += pipeline->blocks[i].fixed;
    }
    return sum;
}

// The block whose `send` and `delay` are paid between stage s and the next; all zeros if none is.
static PipelineBlock link_after(const Pipeline *pipeline, const Timetable *timetable, int s) {
    const PipelineStage *stages = timetable->stages;
    if (s < 0 || s + 1 == timetable->stage_count || stages[s].rank == stages[s + 1].rank)
        return (PipelineBlock){0};
    return pipeline->blocks[stages[s + 1].first - 1];
}

static void check_stages(const Pipeline *pipeline, const Timetable *timetable, long seed) {
    int next = 0, busy = 0;
    for (int s = 0; s < timetable->stage_count; s++) {
        PipelineStage stage = timetable->stages[s];
        REQUIRE(stage.first == next && stage.count > 0);
        REQUIRE(stage.rank >= 0 && stage.rank < pipeline->ranks);
        next += stage.count;
    }
    for (int rank = 0; rank < pipeline->ranks; rank++)
        busy += timetable->orders[rank].count > 0;
    REQUIRE(next == pipeline->block_count);
    REQUIRE(pipeline->stages || busy == min_of(pipeline->ranks, pipeline->block_count));
    REQUIRE(timetable->ranks == pipeline->ranks);
    REQUIRE(timetable->microbatches == pipeline->microbatches);
    REQUIRE(!timetable->defers || (pipeline->may_defer && pipeline->kind == SCHEDULE_AUTO));
}

typedef struct Progress {
    size_t cursor;
    int64_t clock, held, peak;
} Progress;

typedef VEC(int64_t) Ends[ACTION_KINDS]; // of one stage, by kind and micro-batch

// False if the action must wait.
static bool run_action(const Pipeline *pipeline, const Timetable *timetable, Ends *ends,
                       Progress *rank, PipelineAction action) {
    int s = action.stage;
    PipelineBlock own = sum_of(pipeline, timetable->stages[s]);
    PipelineBlock before = link_after(pipeline, timetable, s - 1);
    PipelineBlock after = link_after(pipeline, timetable, s);
    __typeof__(&**ends) awaited = &ends[s][ACTION_B];
    int64_t delay = 0, duration = own.time[action.kind], change = -own.deferred;
    if (action.kind == ACTION_F) {
        awaited = s ? &ends[s - 1][ACTION_F] : NULL;
        delay = before.delay, duration += after.send, change = own.activations;
    } else if (action.kind == ACTION_B) {
        awaited = s + 1 < timetable->stage_count ? &ends[s + 1][ACTION_B] : &ends[s][ACTION_F];
        delay = after.delay, duration += before.send + (timetable->defers ? 0 : own.time[ACTION_W]);
        change = (timetable->defers ? own.deferred : 0) - own.activations;
    }
    if (!awaited && !pipeline->has_backward && action.microbatch >= 2 * pipeline->ranks) {
        awaited = &ends[timetable->stage_count - 1][ACTION_F];
        action.microbatch -= 2 * pipeline->ranks;
    }
    if (awaited && awaited->count <= (size_t)action.microbatch)
        return false;
    int64_t start = max_of(rank->clock, awaited ? awaited->at[action.microbatch] + delay : 0);
    rank->clock = start + duration;
    rank->peak = max_of(rank->peak, rank->held + change);
    rank->held += pipeline->has_backward ? change : 0;
    if (action.start != start)
        cr_assert_fail("an action starts at %ld, not at %ld", action.start, start);
    return true;
}

void assert_valid(const Pipeline *pipeline, const Timetable *timetable, long seed) {
    check_stages(pipeline, timetable, seed);
    Arena *arena = arena_new();
    Ends *ends = NEW_ARRAY(arena, Ends, timetable->stage_count);
    Progress *ranks = NEW_ARRAY(arena, Progress, pipeline->ranks);
    for (bool moved = true; moved;) {
        moved = false;
        for (int r = 0; r < pipeline->ranks; r++)
            for (; ranks[r].cursor < timetable->orders[r].count; ranks[r].cursor++, moved = true) {
                PipelineAction action = timetable->orders[r].at[ranks[r].cursor];
                REQUIRE(timetable->stages[action.stage].rank == r);
                REQUIRE(ends[action.stage][action.kind].count == (size_t)action.microbatch);
                if (!run_action(pipeline, timetable, ends, &ranks[r], action))
                    break;
                REQUIRE(action.end == ranks[r].clock);
                PUSH(arena, ends[action.stage][action.kind], action.end);
            }
    }
    size_t all = (size_t)pipeline->microbatches, backward = pipeline->has_backward ? all : 0;
    for (int s = 0; s < timetable->stage_count; s++) {
        REQUIRE(ends[s][ACTION_F].count == all && ends[s][ACTION_B].count == backward);
        REQUIRE(ends[s][ACTION_W].count == (timetable->defers ? backward : 0));
        ranks[timetable->stages[s].rank].peak += sum_of(pipeline, timetable->stages[s]).fixed;
    }
    int64_t makespan = 0, peak = 0;
    for (int r = 0; r < pipeline->ranks; r++) {
        REQUIRE(ranks[r].cursor == timetable->orders[r].count);
        REQUIRE(ranks[r].peak == timetable->orders[r].peak);
        makespan = max_of(makespan, ranks[r].clock), peak = max_of(peak, ranks[r].peak);
    }
    REQUIRE(timetable->makespan == makespan && timetable->peak == peak);
    REQUIRE(timetable->fits == (!pipeline->limit || peak <= pipeline->limit));
    REQUIRE(timetable->bound <= makespan);
    arena_free(arena);
}
