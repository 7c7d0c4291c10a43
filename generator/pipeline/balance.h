// A first split: the ranks' work as even as their memory allows.
#pragma once

#include "pipeline/pipeline.h"

// Gives blocks to stages that have their ranks. `in_flight` says, by rank, how many micro-batches
// each of its stages is expected to hold.
void balance_stages(const Arena *parent, const Pipeline *pipeline, PipelineStage *stages, int count,
                    const int *in_flight);
