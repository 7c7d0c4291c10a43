// The drawing of a timetable.
#include "base/words.h"
#include "reference.h"
#include "report/timeline.h"
#include "support/fixture.h"
#include "support/scratch.h"

ARENA_SUITE(timeline);

static const char *drawn(Pipeline pipeline, int columns, double tick, bool colour) {
    pipeline.kind = SCHEDULE_1F1B;
    pipeline.effort = 1;
    Timetable timetable = pipeline_schedule(arena, &pipeline);
    Text text = {.arena = arena};
    timeline_draw(&(Page){&text, .columns = columns, .colour = colour}, &timetable, tick);
    return text_string(&text);
}

Test(timeline, few_actions_are_spelled_out) {
    Pipeline pipeline = uniform_pipeline(arena, 2, 2, 2, 1, 1, 1);
    cr_assert_str_eq(drawn(pipeline, 48, 0, false),
                     "  rank 0                                  9 idle\n"
                     "     0 F0──F1──········B0──────····B1──────  33%\n"
                     "     1 ····F0──B0──────F1──B1──────········  33%\n");
    assert_contains(drawn(pipeline, 48, 1e-3, false), " 9 ms idle\n");
    assert_contains(drawn(pipeline, 48, 0, true), "mF0  \033[0m");
}

Test(timeline, many_actions_become_bars_that_show_the_bubbles) {
    Pipeline pipeline = uniform_pipeline(arena, 2, 2, 1000, 1, 1, 1);
    ((PipelineBlock *)pipeline.blocks)[1] = (PipelineBlock){.time = {4, 4, 4}};
    const char *text = drawn(pipeline, 40, 0, false);
    assert_contains(text, "0 ▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂▂  75%\n");
    assert_contains(text, "1 ████████████████████████████   0%\n");
}

Test(timeline, every_row_fills_the_terminal_and_there_are_few) {
    Seeds seeds = random_seeds(200);
    for (long seed = seeds.first; seed < seeds.end; seed++) {
        Random random = {(uint64_t)seed};
        Pipeline pipeline = random_pipeline(arena, &random, 150, 150, 40);
        if (seed % 10 == 0)
            pipeline = uniform_pipeline(arena, 3, 3, 2, 0, 0, 0);
        int columns = random_between(&random, 40, 240);
        const char *text = drawn(pipeline, columns, 0, false);
        Strings lines = split_text(arena, text, '\n');
        cr_assert_leq(lines.count, 34);
        cr_assert_eq(display_width(text), (lines.count - 1) * (size_t)(columns + 1), "%s", text);
    }
}
