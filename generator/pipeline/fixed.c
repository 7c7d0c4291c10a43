// A rank runs some forward passes to warm up, then one forward and one backward in turn, and then
// the backward passes that are left. In GPipe the warm-up is every forward pass.
//
// With several chunks, the micro-batches go in rounds: a round passes through the rank's first
// chunk, then its second, and backward from its last (Narayanan et al. 2021). Megatron's rounds
// have one micro-batch for each rank. Where that leaves some over, they are shared among the
// rounds, since a shorter round would stall. 2 ranks, 2 chunks and 5 micro-batches give rank 1:
//
//   stage 1   F0 F1 F2                   F3 B0 F4 B1    B2             B3 B4
//   stage 3            F0 B0 F1 B1 F2 B2             F3    F4 B3 B4
#include "pipeline/fixed.h"

#include "base/numbers.h"
#include "pipeline/stages.h"

typedef struct Rounds {
    int ranks, chunks; // only the ranks that have stages
    int count, size;   // the first `longer` rounds have one micro-batch more
    int longer;
} Rounds;

static Rounds find_rounds(const Pipeline *pipeline, int stage_count, int microbatches) {
    int ranks = (int)min_of(pipeline->ranks, stage_count);
    int count = (int)max_of(1, microbatches / ranks);
    return (Rounds){ranks, stage_count / ranks, count, microbatches / count, microbatches % count};
}

static int warm_up(ScheduleKind kind, Rounds rounds, int rank) {
    int all = rounds.chunks * (rounds.count * rounds.size + rounds.longer);
    int later = rounds.ranks - 1 - rank, longest = rounds.size + (rounds.longer > 0);
    if (kind == SCHEDULE_GPIPE)
        return all;
    return (int)min_of(all, rounds.chunks == 1 ? later : 2 * later + (rounds.chunks - 1) * longest);
}

int fixed_in_flight(const Pipeline *pipeline, ScheduleKind kind, int stage_count, int rank) {
    Rounds rounds = find_rounds(pipeline, stage_count, pipeline->microbatches);
    int64_t each = ceil_div(warm_up(kind, rounds, rank) + 1, rounds.chunks);
    return pipeline->has_backward ? (int)min_of(each, pipeline->microbatches) : 1;
}

void order_fixed(Arena *arena, const Pipeline *pipeline, ScheduleKind kind, Timetable *timetable) {
    Rounds rounds = find_rounds(pipeline, timetable->stage_count, timetable->microbatches);
    int count = 0, *chunk_of = NEW_ARRAY(arena, int, rounds.chunks * timetable->microbatches);
    int *batch_of = NEW_ARRAY(arena, int, rounds.chunks * timetable->microbatches);
    for (int round = 0, first = 0; round < rounds.count; round++) {
        int end = first + rounds.size + (round < rounds.longer);
        for (int chunk = 0; chunk < rounds.chunks; chunk++)
            for (int batch = first; batch < end; batch++, count++)
                chunk_of[count] = chunk, batch_of[count] = batch;
        first = end;
    }

    timetable->defers = false;
    orders_allocate(arena, pipeline, timetable);
    for (int rank = 0; rank < rounds.ranks; rank++) {
        RankOrder *order = &timetable->orders[rank];
        for (int f = 0, b = -warm_up(kind, rounds, rank); b < count; f++, b++) {
            if (f < count)
                order->at[order->count++] = (PipelineAction){
                    ACTION_F, chunk_of[f] * rounds.ranks + rank, .microbatch = batch_of[f]};
            if (b >= 0 && pipeline->has_backward)
                order->at[order->count++] = (PipelineAction){
                    ACTION_B, (rounds.chunks - 1 - chunk_of[b]) * rounds.ranks + rank,
                    .microbatch = batch_of[b]};
        }
    }
    timetable_replay(arena, timetable, pipeline);
}
