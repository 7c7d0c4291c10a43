// GPipe, 1F1B and interleaved 1F1B.
#include "base/numbers.h"
#include "reference.h"
#include "support/fixture.h"

ARENA_SUITE(fixed);

static Timetable schedule(ScheduleKind kind, int ranks, int chunks, int microbatches) {
    Pipeline pipeline = uniform_pipeline(arena, ranks * chunks, ranks, microbatches, 2, 3, 1);
    pipeline.kind = kind;
    pipeline.chunks = chunks;
    Timetable timetable = pipeline_schedule(arena, &pipeline);
    assert_valid(&pipeline, &timetable, microbatches);
    return timetable;
}

Test(fixed, the_orders_are_the_published_ones) {
    cr_assert_str_eq(order_text(arena, &schedule(SCHEDULE_GPIPE, 3, 1, 3).orders[1]),
                     "1F0 1F1 1F2 1B0 1B1 1B2");
    cr_assert_str_eq(order_text(arena, &schedule(SCHEDULE_1F1B, 3, 1, 4).orders[1]),
                     "1F0 1F1 1B0 1F2 1B1 1F3 1B2 1B3");
    Timetable interleaved = schedule(SCHEDULE_1F1B, 2, 2, 4);
    cr_assert_str_eq(order_text(arena, &interleaved.orders[0]),
                     "0F0 0F1 2F0 2F1 0F2 2B0 0F3 2B1 2F2 0B0 2F3 0B1 2B2 2B3 0B2 0B3");
    cr_assert_str_eq(order_text(arena, &interleaved.orders[1]),
                     "1F0 1F1 3F0 3B0 3F1 3B1 1F2 1B0 1F3 1B1 3F2 3B2 3F3 3B3 1B2 1B3");
}

// The bubble is (ranks - 1) times a stage's work, whether or not the rounds come out even.
Test(fixed, the_bubble_and_the_peak_follow_the_formulas) {
    for (int ranks = 1; ranks <= 6; ranks++)
        for (int chunks = 1; chunks <= 3; chunks++)
            for (int batches = ranks; batches <= 4 * ranks; batches++) {
                Timetable gpipe = schedule(SCHEDULE_GPIPE, ranks, chunks, batches);
                Timetable alternating = schedule(SCHEDULE_1F1B, ranks, chunks, batches);
                cr_assert_eq(gpipe.makespan, 6L * (batches * chunks + ranks - 1));
                cr_assert_eq(alternating.makespan, gpipe.makespan);
                cr_assert_eq(gpipe.peak, (int64_t)batches * chunks);
                cr_assert(chunks > 1 || alternating.peak == ranks);
            }
}

Test(fixed, random_problems_keep_the_rules) {
    Seeds seeds = random_seeds(400);
    for (long seed = seeds.first; seed < seeds.end; seed++) {
        Random random = {(uint64_t)seed};
        Pipeline pipeline = random_pipeline(arena, &random, 30, 8, 20);
        pipeline.kind = seed % 3 ? SCHEDULE_1F1B : SCHEDULE_GPIPE;
        pipeline.chunks = random_between(&random, 1, 4);
        pipeline.effort = 2000;
        Timetable timetable = pipeline_schedule(arena, &pipeline);
        assert_valid(&pipeline, &timetable, seed);
        int64_t ranks = min_of(pipeline.ranks, pipeline.block_count);
        cr_assert_eq(timetable.stage_count,
                     ranks * min_of(pipeline.chunks, pipeline.block_count / ranks));
    }
}

// Three ranks leave two cuts to choose.
Test(fixed, the_split_is_the_best_there_is) {
    Seeds seeds = random_seeds(100);
    for (long seed = seeds.first; seed < seeds.end; seed++) {
        Random random = {(uint64_t)seed};
        Pipeline pipeline = random_pipeline(arena, &random, 12, 3, 8);
        pipeline.ranks = 3;
        pipeline.kind = seed % 3 ? SCHEDULE_1F1B : SCHEDULE_GPIPE;
        Timetable found = pipeline_schedule(arena, &pipeline);
        bool is_beaten = false;
        for (int a = 1; a < pipeline.block_count; a++)
            for (int b = a + 1; b < pipeline.block_count; b++) {
                PipelineStage stages[] = {
                    {0, 0, a}, {1, a, b - a}, {2, b, pipeline.block_count - b}};
                Pipeline given = pipeline;
                given.stages = stages, given.stage_count = 3;
                Timetable other = pipeline_schedule(arena, &given);
                is_beaten |= found.fits ? other.fits && other.makespan < found.makespan
                                        : other.peak < found.peak;
            }
        cr_assert_not(is_beaten, "seed %ld", seed);
    }
}

Test(fixed, a_tight_limit_moves_layers_off_the_first_rank) {
    Pipeline pipeline = uniform_pipeline(arena, 16, 4, 8, 1, 1, 1);
    pipeline.kind = SCHEDULE_1F1B;
    cr_assert_eq(pipeline_schedule(arena, &pipeline).peak, 16);
    pipeline.limit = 12;
    Timetable timetable = pipeline_schedule(arena, &pipeline);
    cr_assert(timetable.fits && timetable.stages[0].count == 3);
    pipeline.limit = 1;
    timetable = pipeline_schedule(arena, &pipeline);
    cr_assert(!timetable.fits && timetable.peak == 8); // 2, 2, 4 and 8 layers
}

Test(fixed, the_replay_takes_other_times_and_refuses_broken_orders) {
    Timetable timetable = schedule(SCHEDULE_1F1B, 2, 1, 2);
    Pipeline slower = uniform_pipeline(arena, 2, 2, 2, 20, 30, 10);
    cr_assert(timetable_replay(arena, &timetable, &slower));
    cr_assert_eq(timetable.makespan, 180);

    PipelineAction *last = timetable.orders[1].at; // 1F0 1B0 1F1 1B1
    last[0].kind = ACTION_B, last[1].kind = ACTION_F;
    cr_assert_not(timetable_replay(arena, &timetable, &slower), "deadlock");
    last[0].kind = ACTION_F;
    cr_assert_not(timetable_replay(arena, &timetable, &slower), "repeated");
    last[1].kind = ACTION_B, timetable.orders[0].count--;
    cr_assert_not(timetable_replay(arena, &timetable, &slower), "missing");
}
