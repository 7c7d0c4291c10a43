// A merge of two sorted lists of runs, in three stages that each read one item ahead:
//
//   next_run()      finds the next run of indices that both shards hold. If one shard holds that
//                   many in every period, it counts the repeats by a division.
//   next_joined()   joins runs that are apart in the tensor, but adjacent in both buffers.
//   sg_walk_next()  collects joined runs of one length and one spacing into a series.
//
// Take 12 indices, of which the source holds the first half of each third, and the target all:
//
//     global   0 1 2 3 4 5 6 7 8 9 10 11
//     source   0 1 . . 2 3 . . 4 5  .  .
//
// The runs are 0-1, 4-5 and 8-9. Directly, they are one series: 3 runs of 2, which are 2 apart in
// the source and 4 apart in the target. For packing they join into one run of 6.
#include "series.h"

#include "numbers.h"
#include "placement.h"

// Moves on to the first index at or after `global`. False at the end.
static bool seek(Side *side, int dim, int64_t global) {
    if (global >= side->run.end) {
        side->local = sg_indices_below(&side->holding->dims[dim], global);
        side->run = sg_holding_run(side->holding, dim, &side->local);
    } else if (global > side->run.start) {
        side->local += global - side->run.start;
        side->run.start = global;
    }
    return side->run.start < side->run.end;
}

// How many runs like the next one the side holds, `period` apart.
static int64_t repeats_within(const Side *side, int dim, int64_t length, int64_t period) {
    if (side->period == period && side->each == length)
        return (side->holding->dims[dim].count - side->local) / length;
    return (side->run.end - side->run.start - length) / period + 1;
}

// A flattened inner shard has a run for every row, so those are counted and not walked.
static int64_t take_repeats(const Walk *walk, Series *run, int64_t most) {
    enum { WORTH_COUNTING = 8 };
    const Side *from = &walk->from, *to = &walk->to;
    int64_t length = run->length;
    int64_t period = from->each == length ? from->period : to->each == length ? to->period : 0;
    if (!period)
        return length;
    int64_t count = least(least(repeats_within(from, walk->dim, length, period),
                                repeats_within(to, walk->dim, length, period)),
                          most / length);
    if (count < WORTH_COUNTING)
        return length;
    run->count = count;
    run->source_step = walk->way == UNPACK || from->each == length ? length : period;
    run->target_step = walk->way == PACK || to->each == length ? length : period;
    return (count - 1) * period + length;
}

// The next run that both sides hold, with its repeats; its length is 0 at the end.
static Series next_run(Walk *walk) {
    Side *from = &walk->from, *to = &walk->to;
    while (walk->passed < walk->wanted.end && from->run.start < from->run.end) {
        if (!seek(to, walk->dim, from->run.start) || !seek(from, walk->dim, to->run.start))
            break;
        if (from->run.start != to->run.start)
            continue;
        bool is_wanted = walk->passed >= walk->wanted.start;
        int64_t most = (is_wanted ? walk->wanted.end : walk->wanted.start) - walk->passed;
        Series run = {.source = walk->way == UNPACK ? walk->passed : from->local,
                      .target = walk->way == PACK ? walk->passed : to->local,
                      .length = least(least(from->run.end, to->run.end) - from->run.start, most),
                      .count = 1};
        int64_t span = take_repeats(walk, &run, most);
        walk->passed += run.count * run.length;
        seek(from, walk->dim, from->run.start + span);
        if (is_wanted)
            return run;
    }
    walk->wanted.end = 0;
    return (Series){0};
}

static Series next_joined(Walk *walk) {
    Series joined = walk->run;
    while ((walk->run = next_run(walk)).count == 1 && joined.count == 1 &&
           walk->run.source == joined.source + joined.length &&
           walk->run.target == joined.target + joined.length)
        joined.length += walk->run.length;
    return joined;
}

Series sg_walk_next(Walk *walk) {
    Series series = walk->joined;
    while ((walk->joined = next_joined(walk)).count == 1 && walk->joined.length == series.length) {
        int64_t source = walk->joined.source - series.source;
        int64_t target = walk->joined.target - series.target;
        if (series.count == 1) {
            series.source_step = source;
            series.target_step = target;
        } else if (source != series.count * series.source_step ||
                   target != series.count * series.target_step) {
            break;
        }
        series.count++;
    }
    return series;
}

// It is regular when only the last cut is strided, and that keeps some of each of equal pieces.
static Side side_of(const Holding *holding, int dim) {
    const sg_indices *held = &holding->dims[dim];
    Side side = {.holding = holding};
    int level = 0;
    while (level < held->cut_count && sg_keeps_one_range(held->cuts[level].placement))
        level++;
    if (level != held->cut_count - 1 || held->cuts[level].placement->zigzag)
        return side;
    const struct sg_cut *cut = &held->cuts[level];
    int64_t pieces = cut->placement->pieces;
    if (!cut->placement->parts && cut->size % pieces == 0 && held->count < cut->size) {
        side.period = cut->size / pieces;
        side.each = held->count / pieces;
    }
    return side;
}

void sg_walk_init(Walk *walk, const Region *region, int dim, Way way, sg_range wanted) {
    *walk = (Walk){.from = side_of(region->from, dim),
                   .to = side_of(region->to, dim),
                   .dim = dim,
                   .way = way,
                   .wanted = wanted};
    seek(&walk->from, dim, 0);
    walk->run = next_run(walk);
    walk->joined = next_joined(walk);
}
