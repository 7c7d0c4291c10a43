// Where a plan's buffers lie in the arena. The planner works out its peak with this same code.
#pragma once

#include "arena.h"
#include "shardgen/plan.h"

// Its arrays have an entry for each buffer, and then one for each step's scratch memory.
typedef struct MemoryMap {
    int *owners;      // the buffer whose memory it uses: itself, unless it overlays another
    Lifetime **lives; // in steps; NULL for what needs no room in the arena
    size_t arena_bytes;
} MemoryMap;

// An input, parameter or state.
static inline bool is_stored(const sg_plan *plan, int buffer) {
    return buffer < plan->tensor_count && plan->tensors[buffer].role != SG_COMPUTED;
}

static inline int buffer_count(const sg_plan *plan) {
    return plan->tensor_count + plan->copy_count;
}

static inline int microbatch_count(const sg_plan *plan) {
    return plan->microbatches > 1 ? plan->microbatches : 1;
}

// The most bytes that any rank needs for each entry, at any run-time size. NULL when memory runs
// out.
size_t *sg_largest_sizes(const sg_plan *plan, Pool *pool);

// False when memory runs out.
bool sg_map_memory(MemoryMap *map, const sg_plan *plan, const size_t *sizes, Pool *pool);
