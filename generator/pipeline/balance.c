// Bisects on a cap for each rank's work. Under a cap, the stages are filled from the last to the
// first, and each takes its share of what its rank has left, rounded up. So the spare room ends up
// in the first stages, where it shortens the time that the other ranks wait to start.
//
// Memory is shared out in the same way. If no split meets the limit, it is raised as little as will
// do. With one stage on each rank, the result has the least work on the busiest rank.
#include "pipeline/balance.h"

#include "base/numbers.h"
#include "pipeline/stages.h"

enum { WORK, MEMORY, RESOURCES };

typedef struct RankRoom {
    int64_t left[RESOURCES];
    int stages; // still to fill
} RankRoom;

static bool fill(const Pipeline *pipeline, PipelineStage *stages, int count, const int *in_flight,
                 const int64_t *caps, RankRoom *rooms) {
    for (int rank = 0; rank < pipeline->ranks; rank++)
        rooms[rank] = (RankRoom){.left = {caps[WORK], caps[MEMORY]}};
    for (int s = 0; s < count; s++)
        rooms[stages[s].rank].stages++;
    int next = pipeline->block_count;
    for (int s = count - 1; s >= 0; s--) {
        int rank = stages[s].rank, end = next;
        int64_t *left = rooms[rank].left, parts = rooms[rank].stages--;
        int64_t keep_work = left[WORK] - left[WORK] / parts;
        int64_t keep_memory = left[MEMORY] - left[MEMORY] / parts;
        for (; next > s; next--) {
            const PipelineBlock *block = &pipeline->blocks[next - 1];
            int64_t work = block_work(pipeline, block);
            int64_t memory = block->fixed + in_flight[rank] * block->activations;
            bool has_share = parts > 1 && (left[WORK] <= keep_work || left[MEMORY] <= keep_memory);
            if (work > left[WORK] || memory > left[MEMORY] || (has_share && next < end))
                break;
            left[WORK] -= work;
            left[MEMORY] -= memory;
        }
        if (next == end)
            return false;
        stages[s] = (PipelineStage){rank, next, end - next};
    }
    return next == 0;
}

void balance_stages(const Arena *parent, const Pipeline *pipeline, PipelineStage *stages, int count,
                    const int *in_flight) {
    Arena *arena = arena_scratch(parent);
    RankRoom *rooms = NEW_ARRAY(arena, RankRoom, pipeline->ranks);
    int64_t caps[RESOURCES] = {INT64_MAX, pipeline->limit ? pipeline->limit : INT64_MAX};
    bool fits = fill(pipeline, stages, count, in_flight, caps, rooms);
    for (int resource = fits ? WORK : MEMORY; resource >= WORK; resource--) {
        int64_t low = resource == MEMORY ? pipeline->limit : 0, high = INT64_MAX;
        while (high - low > 1 + high / 4096) {
            caps[resource] =
                high == INT64_MAX ? saturating_mul(low + 1, 16) : low + (high - low) / 2;
            *(fill(pipeline, stages, count, in_flight, caps, rooms) ? &high : &low) =
                caps[resource];
        }
        caps[resource] = high;
    }
    fill(pipeline, stages, count, in_flight, caps, rooms);
    arena_free(arena);
}
