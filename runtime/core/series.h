// The indices that two shards share along one dimension come in runs, and the runs in evenly spaced
// series. A walk works them out on the fly, in no memory.
#pragma once

#include "region.h"

// One shard's place in a walk along a dimension.
typedef struct Side {
    const Holding *holding;
    sg_range run; // what is left of it
    int64_t local;
    int64_t period, each; // it holds `each` indices in every `period`; 0: not so regular
} Side;

// Runs of one length, evenly spaced in the source and in the target. In indices.
typedef struct Series {
    int64_t source, target, length;
    int64_t count, source_step, target_step;
} Series;

typedef struct Walk {
    Side from, to;
    int dim;
    Way way;
    int64_t passed;  // common indices so far
    sg_range wanted; // by that count
    Series run;      // read ahead, like the next
    Series joined;
} Walk;

// Over the common indices numbered `wanted`.
void sg_walk_init(Walk *walk, const Region *region, int dim, Way way, sg_range wanted);

// Its length is 0 at the end.
Series sg_walk_next(Walk *walk);
