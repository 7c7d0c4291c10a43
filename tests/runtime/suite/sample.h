// A plan that takes one tensor through a chain of layouts, and random ones.
#pragma once

#include "shardgen/plan.h"
#include "support/random.h"

enum { MOST_MOVES = 10, MOST_SAMPLE_RANKS = 64, SAMPLE_INPUT = 0, SAMPLE_OUTPUT = 1 };

// It points into itself, so it stays where it was made.
typedef struct Sample {
    sg_plan plan;
    sg_dtype dtype;
    sg_shape shape;
    sg_size size; // of the first dimension, if that varies
    sg_term term;
    sg_formula formula;
    int ranks[MOST_SAMPLE_RANKS];
    sg_placement layouts[MOST_MOVES + 1][SG_MAX_AXES];
    sg_collective moves[MOST_MOVES];
    int move_count;

    sg_part parts[64];
    int part_count;
    int64_t ends[128];
    int end_count;
    int holders[64], holder_count;
    sg_tensor tensors[2];
    sg_copy copies[MOST_MOVES];
    sg_step steps[MOST_MOVES];
    int operands[2 * MOST_MOVES];
} Sample;

// A random mesh of `rank_count` ranks, shape and element type, with no layouts yet.
void sample_begin(Sample *sample, Random *random, int rank_count);

// A reduction whose results the element type holds exactly; SG_COMPLETE half of the time.
sg_reduction sample_reduction(const Sample *sample, Random *random);

// Any placements, some of them partial unless `reduction` is SG_COMPLETE.
void sample_layout(Sample *sample, Random *random, sg_reduction reduction, sg_placement *layout);

// Turns some of a layout's `R`s into `On`s.
void sample_place(Sample *sample, Random *random, sg_placement *layout);

// Appends a move, from the last layout.
void sample_add(Sample *sample, sg_move_kind kind, sg_group group, const sg_placement *to);

// Appends an all-reduce of whatever is still partial, and fills in `plan`.
void sample_finish(Sample *sample);

// All of the above, for one move of any kind.
void sample_random(Sample *sample, uint64_t seed, int rank_count);
void sample_random_on(Sample *sample, uint64_t seed, const sg_mesh *mesh);

// The sample in words, for a failure's message.
void sample_print(const Sample *sample);

#define SPLIT(d) ((sg_placement){.pieces = 1, .block = 1, .copies = 1, .dim = (d)})
#define PARTIAL(kind) ((sg_placement){.reduction = (kind)})
