// Searches the splits, and the policies that order them, by simulating one candidate at a time.
//
// 1. Seed. For 1, 2, 3, ... stages on each rank, go round the ranks (0 1 2 0 1 2) or to and fro
//    (0 1 2 2 1 0), and balance the blocks over those stages. Small stages start the pipeline
//    sooner and free memory sooner; large ones pay for fewer delays and sends.
// 2. Anneal each candidate. A move turns a knob of the policy, passes a block from one stage
//    to another, or cuts or moves a stage. A fixed kind has only the second, and a given split only
//    the first.
// 3. Drop the worse half, and go back to 2 until the last one has had its turn.
//
// Say 30 layers and a head worth two go on 4 ranks, which balancing gives 8 units each. A move that
// leaves a rank with 9 is refused for its load alone, without a simulation. One that passes a layer
// from the first stage to a later one on the same rank keeps the loads, and lets the other three
// ranks start sooner.
//
// The work is counted in actions placed, and never timed, so every machine finds the same.
#include "base/numbers.h"
#include "pipeline/balance.h"
#include "pipeline/bound.h"
#include "pipeline/candidate.h"
#include "pipeline/fixed.h"

#include <string.h>

enum {
    TOLERANCE = 500,  // a move may at first lose one part in this many; more if actions are few
    MOST_CHUNKS = 32, // unless more are asked for
    MOST_FORWARDS = 1 << 20, // more than two chunks may not make the result larger than this
    LEAST_TRIALS = 1200,     // a trial takes fewer micro-batches than all, to leave time for these
};

static const ListPolicy FIRST_POLICY = {{[KNOB_STAGGER] = KNOB_ONE,
                                         [KNOB_TAIL] = 8,
                                         [KNOB_TAIL_STAGGER] = 6,
                                         [KNOB_BACKWARD] = 18,
                                         [KNOB_PATIENCE] = 3,
                                         [KNOB_RESERVE] = KNOB_MOST,
                                         [KNOB_WINDOW] = 24}};

typedef struct PipelineSearch {
    Arena *arena;
    const Pipeline *pipeline;
    int ranks; // that get a stage
    int fewest_stages, most_stages;
    int sample;               // how many micro-batches a trial simulates
    bool may_defer, may_fuse; // whether W apart from B, and W with B, are worth trying
    int64_t effort;           // that is left
    uint64_t random;
    VEC(PipelineCandidate) candidates;
} PipelineSearch;

static int draw(PipelineSearch *search, int below) {
    search->random = search->random * 6364136223846793005U + 1442695040888963407U;
    return (int)((search->random >> 32) * (uint64_t)below >> 32);
}

static bool is_better(const Pipeline *pipeline, const PipelineCandidate *a,
                      const PipelineCandidate *b) {
    int order = score_compare(pipeline, a->score, b->score);
    if (order || a->stage_count != b->stage_count)
        return order ? order < 0 : a->stage_count < b->stage_count;
    return a->score.peak < b->score.peak;
}

static PipelineCandidate new_candidate(const PipelineSearch *search) {
    return (PipelineCandidate){.stages =
                                   NEW_ARRAY(search->arena, PipelineStage, search->most_stages)};
}

static void copy(PipelineCandidate *to, const PipelineCandidate *from) {
    PipelineStage *stages = to->stages;
    *to = *from;
    to->stages = memcpy(stages, from->stages, (size_t)from->stage_count * sizeof *stages);
}

static void insert_stage(PipelineCandidate *candidate, int s, PipelineStage stage) {
    PipelineStage *at = candidate->stages + s;
    memmove(at + 1, at, (size_t)(candidate->stage_count++ - s) * sizeof *at);
    *at = stage;
}

static PipelineStage remove_stage(PipelineCandidate *candidate, int s) {
    PipelineStage *at = candidate->stages + s, stage = *at;
    memmove(at, at + 1, (size_t)(--candidate->stage_count - s) * sizeof *at);
    return stage;
}

// This and the next return false if the move that they drew is not possible.
static bool change_policy(PipelineSearch *search, PipelineCandidate *candidate) {
    int which = draw(search, KNOB_COUNT + (search->may_defer && search->may_fuse));
    if (which == KNOB_COUNT) {
        candidate->defers = !candidate->defers;
        return true;
    }
    int *knob = &candidate->policy.knobs[which], former = *knob;
    *knob = draw(search, 2) ? draw(search, KNOB_MOST + 1) : former + draw(search, 9) - 4;
    return *knob != former && *knob >= 0 && *knob <= KNOB_MOST;
}

static bool change_split(PipelineSearch *search, PipelineCandidate *candidate) {
    PipelineStage *stages = candidate->stages;
    bool is_free = candidate->kind == SCHEDULE_AUTO && !search->pipeline->chunks;
    int move = draw(search, is_free ? 8 : 5), from = draw(search, candidate->stage_count);
    int to = draw(search, candidate->stage_count);
    if (move < 5) {
        while (move < 2 && stages[to].rank != stages[from].rank) // which keeps the loads
            to = (to + 1) % candidate->stage_count;
        stages[to].count++;
        if (from == to || (!--stages[from].count && !is_free))
            return false;
        if (!stages[from].count)
            remove_stage(candidate, from);
    } else if (move == 5) {
        insert_stage(candidate, to, remove_stage(candidate, from));
    } else {
        PipelineStage part = {.count = 1 + draw(search, stages[from].count)};
        part.rank = draw(search, 2) ? stages[from].rank : draw(search, search->ranks);
        if (part.count == stages[from].count) {
            if (part.rank == stages[from].rank)
                return false;
            stages[from].rank = part.rank;
        } else {
            if (candidate->stage_count == search->most_stages)
                return false;
            stages[from].count -= part.count;
            insert_stage(candidate, from + draw(search, 2), part);
        }
    }
    for (int s = 0, first = 0; s < candidate->stage_count; first += stages[s++].count)
        stages[s].first = first;
    return true;
}

// Takes any move that loses less than a random threshold, which falls to nothing.
static void anneal(PipelineSearch *search, PipelineCandidate *best, int64_t effort) {
    const Pipeline *pipeline = search->pipeline;
    bool has_policy = best->kind == SCHEDULE_AUTO;
    if (!has_policy && (pipeline->stages || best->stage_count == pipeline->block_count))
        return;
    PipelineCandidate current = new_candidate(search), trial = new_candidate(search);
    copy(&current, best);
    int64_t tolerance = min_of(TOLERANCE, 2 * (int64_t)search->most_stages * search->sample);
    for (int64_t end = max_of(0, search->effort - effort); search->effort > end;) {
        PipelineScore bar = current.score;
        int heat = (int)((search->effort - end) * 100 / effort);
        bar.makespan += bar.makespan * draw(search, heat + 1) / 100 / tolerance;
        copy(&trial, &current);
        bool changed;
        do { // now and then several moves at once, to get out of a local optimum
            changed = pipeline->stages || (has_policy && !draw(search, 5))
                          ? change_policy(search, &trial)
                          : change_split(search, &trial);
            search->effort -= 2 + trial.stage_count / 16;
        } while (changed && !draw(search, 4));
        if (!changed ||
            !candidate_score(search->arena, pipeline, &trial, search->sample, bar, &search->effort))
            continue;
        copy(&current, &trial);
        if (is_better(pipeline, &current, best))
            copy(best, &current);
    }
}

static void keep_best(PipelineSearch *search, size_t count) {
    PipelineCandidate *all = search->candidates.at;
    EACH (next, search->candidates)
        for (PipelineCandidate *at = next; at > all && is_better(search->pipeline, at, at - 1);) {
            PipelineCandidate better = *at;
            *at = at[-1];
            *--at = better;
        }
    search->candidates.count = count;
}

static void add_seed(PipelineSearch *search, ScheduleKind kind, int count, bool zigzags) {
    const Pipeline *pipeline = search->pipeline;
    PipelineCandidate seed = new_candidate(search);
    seed.stage_count = count;
    seed.kind = kind;
    seed.defers = kind == SCHEDULE_AUTO && search->may_defer;
    seed.policy = FIRST_POLICY;
    int ranks = search->ranks, *in_flight = NEW_ARRAY(search->arena, int, ranks);
    for (int s = 0; s < count; s++) {
        int rank = zigzags && s / ranks % 2 ? ranks - 1 - s % ranks : s % ranks;
        if (pipeline->stages && kind != pipeline->kind && pipeline->stages[s].rank != rank)
            return;
        seed.stages[s] = pipeline->stages ? pipeline->stages[s] : (PipelineStage){.rank = rank};
        in_flight[rank] = kind == SCHEDULE_AUTO ? 1 : fixed_in_flight(pipeline, kind, count, rank);
    }
    if (!pipeline->stages)
        balance_stages(search->arena, pipeline, seed.stages, count, in_flight);
    search->effort -= 4 * (int64_t)pipeline->block_count;
    candidate_score(search->arena, pipeline, &seed, search->sample,
                    (PipelineScore){INT64_MAX, INT64_MAX}, &search->effort);
    PUSH(search->arena, search->candidates, seed);
}

static void add_seeds(PipelineSearch *search) {
    const Pipeline *pipeline = search->pipeline;
    bool is_auto = pipeline->kind == SCHEDULE_AUTO;
    for (int count = search->fewest_stages, ranks = search->ranks;;) {
        add_seed(search, pipeline->kind, count, false);
        if (is_auto && !pipeline->stages && count > ranks)
            add_seed(search, SCHEDULE_AUTO, count, true);
        if (is_auto && search->may_fuse && count % ranks == 0)
            add_seed(search, SCHEDULE_1F1B, count, false);
        if (count == search->most_stages || search->effort <= 0)
            return;
        count = (int)min_of(count + (1 + count / ranks / 4) * ranks, search->most_stages);
    }
}

static PipelineSearch new_search(const Arena *parent, const Pipeline *pipeline) {
    int64_t blocks = pipeline->block_count, batches = pipeline->microbatches;
    int64_t ranks = min_of(pipeline->ranks, blocks);
    PipelineSearch search = {arena_scratch(parent), pipeline, .ranks = (int)ranks};

    int64_t fewest = ranks * min_of(max_of(pipeline->chunks, 1), blocks / ranks);
    int64_t most = min_of(MOST_CHUNKS * ranks, max_of(2 * ranks, MOST_FORWARDS / batches));
    bool is_free = pipeline->kind == SCHEDULE_AUTO && !pipeline->chunks && !pipeline->stages;
    search.fewest_stages = pipeline->stages ? pipeline->stage_count : (int)fewest;
    search.most_stages = is_free ? (int)min_of(most, blocks) : search.fewest_stages;

    // The sample keeps the remainder that shapes an interleaved order. GPipe's peak needs them all.
    search.effort = pipeline->effort ? pipeline->effort : EFFORT_FULL;
    int64_t affordable = search.effort / LEAST_TRIALS / ACTION_KINDS / search.most_stages;
    int64_t sample = max_of(4, affordable / ranks) * ranks + batches % ranks;
    search.sample =
        (int)(batches <= 2 * sample || pipeline->kind == SCHEDULE_GPIPE ? batches : sample);

    // A small problem has only so many neighbours.
    int64_t trial = 20 + (int64_t)search.sample * search.most_stages * ACTION_KINDS;
    search.effort = min_of(search.effort, saturating_mul(100 * blocks * search.most_stages, trial));

    // Keeping W with B is never quicker, but may need less memory.
    search.may_defer = pipeline->may_defer && pipeline->has_backward;
    search.may_fuse = !search.may_defer;
    for (const PipelineBlock *block = pipeline->blocks; block < pipeline->blocks + blocks; block++)
        search.may_fuse |= block->deferred > block->activations;
    return search;
}

Timetable pipeline_schedule(Arena *arena, const Pipeline *pipeline) {
    PipelineSearch search = new_search(arena, pipeline);
    add_seeds(&search);
    PipelineCandidate plainest = new_candidate(&search);
    copy(&plainest, search.candidates.at);
    keep_best(&search, search.candidates.count);
    int rounds = 1;
    for (size_t left = search.candidates.count; left > 1; left = (left + 1) / 2)
        rounds++;
    for (; rounds; rounds--) {
        int64_t each = search.effort / rounds / (int64_t)search.candidates.count;
        EACH (candidate, search.candidates)
            anneal(&search, candidate, each);
        keep_best(&search, (search.candidates.count + 1) / 2);
    }
    Timetable timetable = candidate_timetable(arena, pipeline, search.candidates.at);
    // A sample can flatter many stages with long delays, which only the whole run shows.
    PipelineScore full = {timetable.makespan, timetable.peak};
    if (score_compare(pipeline, plainest.score, full) < 0 &&
        candidate_score(search.arena, pipeline, &plainest, pipeline->microbatches, full,
                        &search.effort))
        timetable = candidate_timetable(arena, pipeline, &plainest);
    timetable.bound = pipeline_bound(pipeline, timetable.fits ? pipeline->limit : timetable.peak);
    arena_free(search.arena);
    return timetable;
}
