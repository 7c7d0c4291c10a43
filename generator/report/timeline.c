// Where there is a column for each action, a row spells its actions out. Otherwise each column is a
// bar as high as the rank is busy then, so that the bubbles show however many actions there are:
//
//   0 F0F1····B0──··B1──  33%          0 ██████▆▃▅███████████  4%
#include "report/timeline.h"

#include "base/numbers.h"
#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_TIMELINE_ROWS = 32, NARROWEST_TIMELINE = 40, WIDEST_TIMELINE = 240 };

enum { AROUND_TIMELINE = 8 }; // the indent, the gaps and the share of idle time

// From xterm's palette, by kind. Micro-batches take the two shades in turn.
static const int SHADES[ACTION_KINDS][2] = {{111, 153}, {114, 151}, {215, 223}};

static void draw_actions(Page *page, const RankOrder *order, double scale, int width) {
    int column = 0;
    bool numbers = 3 * order->count <= (size_t)width;
    EACH (action, *order) {
        int start = (int)((double)action->start * scale + 0.5);
        int end = (int)((double)action->end * scale + 0.5);
        for (; column < start; column++)
            text_add(page->out, "·");
        if (start == end)
            continue;
        char label[16], letter = "FBW"[action->kind];
        int length = snprintf(label, sizeof label, "%c%d", letter, action->microbatch);
        length = numbers && length <= end - start ? length : 1;
        if (page->colour)
            text_format(page->out, "\033[30;48;5;%dm",
                        SHADES[action->kind][action->microbatch % 2]);
        text_bytes(page->out, label, (size_t)length);
        for (column += length; column < end; column++)
            text_add(page->out, page->colour ? " " : "─");
        text_add(page->out, page->colour ? "\033[0m" : "");
    }
    for (; column < width; column++)
        text_add(page->out, "·");
}

// The mean of `count` ranks. A bar has the colour of the kind that takes most of its time.
static void draw_bars(Page *page, const RankOrder *orders, int count, double scale, int width) {
    static const char *const bars[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double busy[WIDEST_TIMELINE][ACTION_KINDS] = {{0}};
    for (const RankOrder *order = orders; order < orders + count; order++)
        EACH (action, *order) {
            double start = (double)action->start * scale, end = (double)action->end * scale;
            for (int column = (int)start; column < end && column < width; column++)
                busy[column][action->kind] +=
                    (end < column + 1 ? end : column + 1) - (start > column ? start : column);
        }
    for (int column = 0; column < width; column++) {
        double all = 0;
        int most = 0;
        for (int kind = 0; kind < ACTION_KINDS; kind++) {
            all += busy[column][kind];
            most = busy[column][kind] > busy[column][most] ? kind : most;
        }
        const char *bar = bars[(int)(all / count * 8 + 0.5)];
        if (page->colour && bar != bars[0])
            text_format(page->out, "\033[38;5;%dm%s\033[0m", SHADES[most][0], bar);
        else
            text_add(page->out, bar);
    }
}

static double idle_share(const RankOrder *orders, int count, int64_t makespan) {
    double busy = 0;
    for (const RankOrder *order = orders; order < orders + count; order++)
        EACH (action, *order)
            busy += (double)(action->end - action->start);
    return makespan ? 1 - busy / count / (double)makespan : 0;
}

void timeline_draw(Page *page, const Timetable *timetable, int columns, double tick) {
    Text *out = page->out;
    int ranks = timetable->ranks, each = (int)ceil_div(ranks, MOST_TIMELINE_ROWS);
    int margin = each > 1 ? snprintf(NULL, 0, "%d-%d", ranks, ranks) : (int)strlen("rank");
    int width = (int)min_of(max_of(columns, NARROWEST_TIMELINE), WIDEST_TIMELINE) - margin -
                AROUND_TIMELINE;
    double scale = width / (double)max_of(timetable->makespan, 1);
    bool spells = each == 1;
    for (int rank = 0; rank < ranks; rank++)
        spells &= timetable->orders[rank].count <= (size_t)width;

    const char *end = tick > 0 ? seconds_text(out->arena, (double)timetable->makespan * tick)
                               : arena_format(out->arena, "%" PRId64, timetable->makespan);
    text_format(out, "  %*s 0%*s%s idle\n", margin, "rank", width - 1 - (int)display_width(end), "",
                end);
    for (int rank = 0; rank < ranks; rank += each) {
        const RankOrder *orders = &timetable->orders[rank];
        int count = (int)min_of(each, ranks - rank);
        text_format(out, "  %*s ", margin,
                    count > 1 ? arena_format(out->arena, "%d-%d", rank, rank + count - 1)
                              : arena_format(out->arena, "%d", rank));
        if (spells)
            draw_actions(page, orders, scale, width);
        else
            draw_bars(page, orders, count, scale, width);
        text_format(out, " %3.0f%%\n", 100 * idle_share(orders, count, timetable->makespan));
    }
}
