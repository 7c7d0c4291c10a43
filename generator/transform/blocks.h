// Cuts the forward pass into blocks, of which a pipeline's stages are made.
#pragma once

#include "ir/graph.h"

// A block is a layer, or all that lies between two. Where that gives too few for `stage_count`, it
// is a statement, or all from a `dispatch` to its `combine`. `starts` says, by Op.index, where a
// block must begin besides.
void cut_into_blocks(Graph *graph, const bool *starts, int64_t stage_count);

static inline bool block_is_layer(const Graph *graph, int block) {
    return graph->blocks.at[block] && graph->blocks.at[block]->layer == graph->blocks.at[block];
}
