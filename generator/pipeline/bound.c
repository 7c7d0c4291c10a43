// The greatest of four bounds, each true of every split and order.
#include "pipeline/bound.h"

#include "base/numbers.h"
#include "pipeline/stages.h"

// The least work that the busiest rank can have. Measured in whole units of any size, the blocks
// have so many, and some rank gets its share of them, rounded up. If they come out even, some
// rank still gets the largest remainder.
static int64_t least_load(const Pipeline *pipeline) {
    int64_t unit = block_work(pipeline, &pipeline->blocks[pipeline->block_count / 2]);
    int64_t units = 0, largest = 0, remainder = 0;
    for (int i = 0; i < pipeline->block_count; i++) {
        int64_t work = block_work(pipeline, &pipeline->blocks[i]);
        largest = max_of(largest, work);
        units += unit ? work / unit : 0;
        remainder = max_of(remainder, unit ? work % unit : 0);
    }
    return max_of(largest,
                  units / pipeline->ranks * unit + (units % pipeline->ranks ? unit : remainder));
}

// Each block holds its activations at least while the micro-batch goes to the end and comes back,
// and the ranks have only so much room at a time.
static int64_t memory_bound(const Pipeline *pipeline, int64_t limit) {
    __extension__ __int128 area = 0, room = limit;
    room *= pipeline->ranks;
    int64_t lifetime = 0;
    for (int i = pipeline->block_count - 1; i >= 0; i--) {
        const PipelineBlock *block = &pipeline->blocks[i];
        lifetime += block->time[ACTION_F] + block->time[ACTION_B];
        area += (__extension__(__int128) lifetime) * block->activations;
        room -= block->fixed;
    }
    if (!pipeline->has_backward || room <= 0)
        return 0;
    return (int64_t)(area * pipeline->microbatches / room);
}

int64_t pipeline_bound(const Pipeline *pipeline, int64_t limit) {
    // One micro-batch's way there and back, and the time that passes before each rank can start:
    // the k-th to start waits for k blocks at least.
    int64_t latency = 0, work = 0, start = 0, mean_start = 0;
    for (int i = 0; i < pipeline->block_count; i++) {
        const PipelineBlock *block = &pipeline->blocks[i];
        latency += block->time[ACTION_F] + (pipeline->has_backward ? block->time[ACTION_B] : 0);
        work += block_work(pipeline, block);
        mean_start += i < pipeline->ranks ? start / pipeline->ranks : 0;
        start += block->time[ACTION_F];
    }
    int64_t spread = ceil_div(work * pipeline->microbatches, pipeline->ranks) + mean_start;
    return max_of(max_of(latency, spread), max_of(least_load(pipeline) * pipeline->microbatches,
                                                  memory_bound(pipeline, limit)));
}
