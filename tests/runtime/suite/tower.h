// A plan of layers, each `h = layer(h, w)` with `w` gathered before it and `h` all-reduced after
// it. The rows of `h` are a run-time size.
#pragma once

#include "shardgen/plan.h"

enum { TOWER_WIDTH = 12, TOWER_ROWS = 5 };

typedef struct Tower {
    sg_plan plan;
    sg_tensor *tensors;
    sg_copy *copies;
    sg_step *steps;
    int *operands, output;
    sg_collective gather, reduce;
    char (*names)[32];
} Tower;

// Layer 0 reads the input, which is tower_h(0), and writes tower_h(1).
static inline int tower_h(int layer) {
    return 2 * layer;
}

static inline int tower_w(int layer) {
    return 2 * layer + 1;
}

void tower_init(Tower *tower, int rank_count, int layer_count, sg_dtype dtype);

// Starts each gather that many layers early, beside the all-reduce of the layer before.
void tower_prefetch(Tower *tower, int ahead);

void tower_free(Tower *tower);
