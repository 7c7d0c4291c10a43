// The search for splits and orders.
#include "base/numbers.h"
#include "optimum.h"
#include "reference.h"
#include "support/fixture.h"

ARENA_SUITE(search);

static Timetable schedule(const Pipeline *pipeline, long seed) {
    Timetable timetable = pipeline_schedule(arena, pipeline);
    assert_valid(pipeline, &timetable, seed);
    return timetable;
}

Test(search, random_problems_keep_the_rules) {
    Seeds seeds = random_seeds(400);
    for (long seed = seeds.first; seed < seeds.end; seed++) {
        Random random = {(uint64_t)seed};
        Pipeline pipeline = random_pipeline(arena, &random, 24, 6, 40);
        pipeline.chunks = seed % 2 ? 0 : random_between(&random, 1, 4);
        pipeline.effort = random_between(&random, 1, 10000);
        Timetable timetable = schedule(&pipeline, seed);
        int64_t ranks = min_of(pipeline.ranks, pipeline.block_count);
        int64_t chunks = min_of(pipeline.chunks, pipeline.block_count / ranks), on_first = 0;
        for (int s = 0; s < timetable.stage_count; s++)
            on_first += timetable.stages[s].rank == 0;
        cr_assert(!chunks || (on_first == chunks && timetable.stage_count == ranks * chunks));

        Timetable replayed = timetable;
        cr_assert(timetable_replay(arena, &replayed, &pipeline), "seed %ld", seed);
        assert_valid(&pipeline, &replayed, seed);
    }
}

Test(search, a_given_split_is_kept_and_ordered_no_worse_than_1f1b) {
    Seeds seeds = random_seeds(200);
    for (long seed = seeds.first; seed < seeds.end; seed++) {
        Random random = {(uint64_t)seed};
        Pipeline pipeline = random_pipeline(arena, &random, 12, 4, 8);
        pipeline.kind = SCHEDULE_1F1B;
        pipeline.chunks = random_between(&random, 1, 3);
        pipeline.effort = 1;
        Timetable fixed = schedule(&pipeline, seed);
        pipeline.kind = SCHEDULE_AUTO;
        pipeline.stages = fixed.stages;
        pipeline.stage_count = fixed.stage_count;
        pipeline.effort = 5000;
        Timetable searched = schedule(&pipeline, seed);
        cr_assert_eq(searched.stage_count, fixed.stage_count);
        cr_assert_arr_eq(searched.stages, fixed.stages,
                         (size_t)fixed.stage_count * sizeof *fixed.stages);
        cr_assert(!fixed.fits || (searched.fits && searched.makespan <= fixed.makespan), "seed %ld",
                  seed);

        for (int s = 0; s < fixed.stage_count; s++)
            fixed.stages[s].rank = random_between(&random, 0, pipeline.ranks - 1);
        schedule(&pipeline, seed);
    }
}

Test(search, tiny_problems_come_close_to_the_optimum) {
    Seeds seeds = random_seeds(150);
    int count = 0, optimal = 0, missed = 0;
    double excess = 0, worst = 0;
    for (long seed = seeds.first; seed < seeds.end; seed++) {
        Random random = {(uint64_t)seed};
        Pipeline pipeline = random_pipeline(arena, &random, 4, 3, 3);
        if (pipeline.block_count * pipeline.microbatches > 9 || pipeline.ranks == 1)
            continue;
        pipeline.effort = EFFORT_FULL;
        Timetable timetable = schedule(&pipeline, seed);
        if (!timetable.fits) {
            missed += least_makespan(&pipeline, INT64_MAX) < INT64_MAX;
            continue;
        }
        int64_t least = least_makespan(&pipeline, timetable.makespan + 1);
        cr_assert(timetable.bound <= least && least <= timetable.makespan, "seed %ld", seed);
        double over = (double)(timetable.makespan - least) / (double)max_of(least, 1);
        count++, optimal += over == 0, excess += over;
        worst = over > worst ? over : worst;
    }
    cr_log_info("%d of %d optimal; over by %.2f%% in the mean, %.1f%% at worst; %d missed a fit",
                optimal, count, 100 * excess / count, 100 * worst, missed);
    cr_assert(optimal >= count * 85 / 100 && excess < 0.005 * count && missed <= count / 100);
}

// With as much memory as 1F1B needs, only the wait for the first micro-batch is left.
Test(search, deferring_w_leaves_no_bubble) {
    Pipeline pipeline = uniform_pipeline(arena, 8, 4, 12, 10, 10, 10);
    pipeline.limit = 8;
    pipeline.effort = 10L * EFFORT_QUICK;
    Timetable timetable = schedule(&pipeline, 0);
    cr_assert_eq(timetable.makespan, 12 * 60 + 3 * 10);
}

Test(search, sends_and_ties_make_for_fewer_stages) {
    Pipeline pipeline = uniform_pipeline(arena, 16, 1, 4, 10, 10, 10);
    pipeline.effort = 10L * EFFORT_QUICK;
    cr_assert_eq(schedule(&pipeline, 0).stage_count, 1);
    pipeline.ranks = 4;
    cr_assert_gt(schedule(&pipeline, 0).stage_count, 4);
    for (int i = 0; i < pipeline.block_count; i++)
        ((PipelineBlock *)pipeline.blocks)[i].send = 40;
    cr_assert_eq(schedule(&pipeline, 0).stage_count, 4);
}

Test(search, a_sample_of_the_micro_batches_does_not_flatter_long_delays) {
    PipelineBlock blocks[26] = {{{10, 10, 10}, .delay = 1000}, [25] = {.time = {1, 0, 10}}};
    for (int i = 1; i < 25; i++)
        blocks[i] = (PipelineBlock){{17, 17, 1}, .activations = 1, .deferred = 1, .delay = 1000};
    Pipeline pipeline = {blocks, 26, 2, 130, .has_backward = true, .may_defer = true};
    Timetable timetable = schedule(&pipeline, 0);
    cr_expect_lt(timetable.makespan, timetable.bound * 11 / 10);
}

Test(search, the_lowest_peak_is_given_when_nothing_fits) {
    Pipeline pipeline = uniform_pipeline(arena, 12, 4, 6, 10, 10, 10);
    pipeline.effort = EFFORT_QUICK;
    pipeline.limit = 2;
    Timetable timetable = schedule(&pipeline, 0);
    cr_assert(!timetable.fits && timetable.peak == 3);

    // Here W must stay with B to fit.
    pipeline.limit = 3;
    for (int i = 0; i < pipeline.block_count; i++)
        ((PipelineBlock *)pipeline.blocks)[i].deferred = 5;
    timetable = schedule(&pipeline, 0);
    cr_assert(timetable.fits && !timetable.defers);
}

Test(search, many_micro_batches_need_no_more_memory_than_few) {
    Pipeline pipeline = uniform_pipeline(arena, 4, 2, MOST_MICROBATCHES, 10, 11, 9);
    pipeline.effort = EFFORT_QUICK;
    Timetable timetable = schedule(&pipeline, 0);
    cr_assert_leq(timetable.makespan, timetable.bound + 100);
    cr_assert_leq(timetable.peak, 20);
}

Test(search, the_largest_times_and_sizes_do_not_overflow) {
    const int64_t most = (INT64_C(1) << 53) / 8 / 100;
    Pipeline pipeline = uniform_pipeline(arena, 8, 2, 100, most / 3, most / 3, most / 3);
    for (int i = 0; i < pipeline.block_count; i++)
        ((PipelineBlock *)pipeline.blocks)[i].activations = most;
    pipeline.effort = EFFORT_QUICK;
    for (int64_t limit = 0; limit <= 8 * most; limit += 4 * most) {
        pipeline.limit = limit;
        cr_assert(schedule(&pipeline, limit).fits);
    }
}
