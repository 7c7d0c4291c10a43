// Random pipelines, and the rules of a schedule, worked out without the scheduler's code.
#pragma once

#include "pipeline/pipeline.h"
#include "support/random.h"

// Unlike blocks, some of which take no time; with or without a limit, a backward pass and sends.
// Its kind is `auto`, with nothing fixed.
Pipeline random_pipeline(Arena *arena, Random *random, int most_blocks, int most_ranks,
                         int most_microbatches);

// Alike blocks with these times, one unit of memory each, and free sends.
Pipeline uniform_pipeline(Arena *arena, int blocks, int ranks, int microbatches, int64_t forward,
                          int64_t backward, int64_t weights);

// Fails the test unless the timetable keeps every promise of pipeline.h.
void assert_valid(const Pipeline *pipeline, const Timetable *timetable, long seed);

// `0F0 0F1 0B0`: the stage, the kind and the micro-batch.
const char *order_text(Arena *arena, const RankOrder *order);
