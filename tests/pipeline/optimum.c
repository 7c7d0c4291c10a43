#include "optimum.h"

#include "base/numbers.h"

typedef struct Exhaustion {
    const Pipeline *pipeline;
    int kinds, stage_count;
    int rank_of[MOST_TINY_BLOCKS];
    PipelineBlock stages[MOST_TINY_BLOCKS];
    int done[MOST_TINY_BLOCKS][ACTION_KINDS];
    int64_t ends[MOST_TINY_BLOCKS][ACTION_KINDS][MOST_TINY_MICROBATCHES];
    int64_t clock[MOST_TINY_RANKS], work[MOST_TINY_RANKS], held[MOST_TINY_RANKS];
    int64_t best;
} Exhaustion;

// When the stage's next action of that kind could start; -1 if its input has not been made.
static int64_t ready_time(const Exhaustion *all, int s, int kind) {
    int batch = all->done[s][kind];
    int from = kind == ACTION_F ? s - 1 : kind == ACTION_B && s + 1 < all->stage_count ? s + 1 : s;
    if (batch == all->pipeline->microbatches || from < 0)
        return batch == all->pipeline->microbatches ? -1 : 0;
    kind -= from == s;
    if (all->done[from][kind] <= batch)
        return -1;
    return all->ends[from][kind][batch] + (from == s ? 0 : all->stages[min_of(from, s)].delay);
}

// Every schedule is met by placing its actions in order of their starts.
static void try_orders(Exhaustion *all, int left, int64_t now) {
    const Pipeline *pipeline = all->pipeline;
    int64_t least = 0;
    for (int r = 0; r < pipeline->ranks; r++)
        least = max_of(least, max_of(all->clock[r], now) + all->work[r]);
    if (least >= all->best || !left) {
        all->best = min_of(all->best, least);
        return;
    }
    for (int s = 0; s < all->stage_count; s++)
        for (int kind = 0; kind < all->kinds; kind++) {
            const PipelineBlock *stage = &all->stages[s];
            int r = all->rank_of[s];
            int64_t ready = ready_time(all, s, kind), clock = all->clock[r], held = all->held[r];
            int64_t start = max_of(ready, clock);
            int64_t change = (int64_t[]){stage->activations, stage->deferred - stage->activations,
                                         -stage->deferred}[kind];
            if (ready < 0 || start < now || (pipeline->limit && held + change > pipeline->limit))
                continue;
            all->clock[r] = all->ends[s][kind][all->done[s][kind]++] = start + stage->time[kind];
            all->held[r] += pipeline->has_backward ? change : 0;
            all->work[r] -= stage->time[kind];
            try_orders(all, left - 1, start);
            all->work[r] += stage->time[kind];
            all->clock[r] = clock, all->held[r] = held, all->done[s][kind]--;
        }
}

// Adds block i to the last stage, or starts a stage with it on any rank.
static int64_t try_splits(Exhaustion before, int i, int ranks_used) {
    const Pipeline *pipeline = before.pipeline;
    if (i == pipeline->block_count) {
        for (int s = 0; s < before.stage_count; s++)
            for (int kind = 0; kind < before.kinds; kind++)
                before.work[before.rank_of[s]] +=
                    before.stages[s].time[kind] * pipeline->microbatches;
        if (ranks_used == min_of(pipeline->ranks, pipeline->block_count))
            try_orders(&before, before.stage_count * before.kinds * pipeline->microbatches, 0);
        return before.best;
    }
    const PipelineBlock *block = &pipeline->blocks[i];
    for (int rank = i ? -1 : 0; rank <= ranks_used && rank < pipeline->ranks; rank++) {
        Exhaustion all = before;
        if (rank >= 0)
            all.rank_of[all.stage_count++] = rank;
        PipelineBlock *stage = &all.stages[all.stage_count - 1];
        if (rank >= 0 && i && all.rank_of[all.stage_count - 2] != rank) {
            stage[-1].delay = block[-1].delay;
            stage[-1].time[ACTION_F] += block[-1].send;
            stage->time[ACTION_B] += block[-1].send;
        }
        for (int kind = 0; kind < ACTION_KINDS; kind++)
            stage->time[kind == ACTION_W && all.kinds < 3 ? ACTION_B : kind] += block->time[kind];
        stage->activations += block->activations;
        stage->deferred += all.kinds == 3 ? block->deferred : 0;
        all.held[all.rank_of[all.stage_count - 1]] += block->fixed;
        before.best = try_splits(all, i + 1, ranks_used + (rank == ranks_used));
    }
    return before.best;
}

int64_t least_makespan(const Pipeline *pipeline, int64_t known) {
    int most = !pipeline->has_backward ? 1 : pipeline->may_defer ? 3 : 2;
    for (int kinds = most; kinds > pipeline->has_backward; kinds--)
        known = try_splits((Exhaustion){pipeline, kinds, .best = known}, 0, 0);
    return known;
}
