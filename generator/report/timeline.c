// Where there are two columns for each action, a row spells its actions out. Otherwise each column
// is a bar as high as the rank is busy then, so that the bubbles show however many actions there
// are:
//
//   0 F0F1····B0──··B1──  33%          0 ██████▆▃▅███████████  4%
#include "report/timeline.h"

#include "base/json.h"
#include "base/numbers.h"
#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_TIMELINE_ROWS = 32, NARROWEST_TIMELINE = 40, WIDEST_TIMELINE = 240 };

// A picture with more actions than this has bars instead.
enum { MOST_BOXES = 20000, PICTURE_COLUMNS = 600 };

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

typedef struct Bar {
    double height;
    ActionKind kind; // that takes most of its time
} Bar;

// By column, for the mean of `count` ranks.
static const Bar *find_bars(Arena *arena, const RankOrder *orders, int count, double scale,
                            int width) {
    double(*busy)[ACTION_KINDS] = arena_alloc(arena, (size_t)width, sizeof *busy);
    for (const RankOrder *order = orders; order < orders + count; order++)
        EACH (action, *order) {
            double start = (double)action->start * scale, end = (double)action->end * scale;
            for (int column = (int)start; column < end && column < width; column++)
                busy[column][action->kind] +=
                    (end < column + 1 ? end : column + 1) - (start > column ? start : column);
        }
    Bar *bars = NEW_ARRAY(arena, Bar, width);
    for (int column = 0; column < width; column++)
        for (ActionKind kind = 0; kind < ACTION_KINDS; kind++) {
            bars[column].height += busy[column][kind] / count;
            if (busy[column][kind] > busy[column][bars[column].kind])
                bars[column].kind = kind;
        }
    return bars;
}

static void draw_bars(Page *page, const Bar *bars, int width) {
    static const char *const glyphs[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    for (const Bar *bar = bars; bar < bars + width; bar++) {
        const char *glyph = glyphs[(int)(bar->height * 8 + 0.5)];
        if (page->colour && glyph != glyphs[0])
            text_format(page->out, "\033[38;5;%dm%s\033[0m", SHADES[bar->kind][0], glyph);
        else
            text_add(page->out, glyph);
    }
}

static double idle_share(const RankOrder *orders, int count, int64_t makespan) {
    double busy = 0;
    for (const RankOrder *order = orders; order < orders + count; order++)
        EACH (action, *order)
            busy += (double)(action->end - action->start);
    return makespan ? 1 - busy / count / (double)makespan : 0;
}

static const char *ranks_text(Arena *arena, int first, int count) {
    return count > 1 ? arena_format(arena, "%d-%d", first, first + count - 1)
                     : arena_format(arena, "%d", first);
}

void timeline_draw(Page *page, const Timetable *timetable, double tick) {
    Text *out = page->out;
    int ranks = timetable->ranks, each = (int)ceil_div(ranks, MOST_TIMELINE_ROWS);
    int margin = each > 1 ? snprintf(NULL, 0, "%d-%d", ranks, ranks) : (int)strlen("rank");
    int width = (int)min_of(max_of(page->columns, NARROWEST_TIMELINE), WIDEST_TIMELINE) - margin -
                AROUND_TIMELINE;
    double scale = width / (double)max_of(timetable->makespan, 1);
    bool spells = each == 1;
    for (int rank = 0; rank < ranks; rank++)
        spells &= 2 * timetable->orders[rank].count <= (size_t)width;

    const char *end = tick > 0 ? seconds_text(out->arena, (double)timetable->makespan * tick)
                               : arena_format(out->arena, "%" PRId64, timetable->makespan);
    text_format(out, "  %*s 0%*s%s idle\n", margin, "rank", width - 1 - (int)display_width(end), "",
                end);
    for (int rank = 0; rank < ranks; rank += each) {
        const RankOrder *orders = &timetable->orders[rank];
        int count = (int)min_of(each, ranks - rank);
        text_format(out, "  %*s ", margin, ranks_text(out->arena, rank, count));
        if (spells)
            draw_actions(page, orders, scale, width);
        else
            draw_bars(page, find_bars(out->arena, orders, count, scale, width), width);
        text_format(out, " %3.0f%%\n", 100 * idle_share(orders, count, timetable->makespan));
    }
}

void timeline_json(Text *out, const Timetable *timetable) {
    int ranks = timetable->ranks, each = (int)ceil_div(ranks, MOST_TIMELINE_ROWS);
    double scale = 1 / (double)max_of(timetable->makespan, 1);
    size_t actions = 0;
    for (int rank = 0; rank < ranks; rank++)
        actions += timetable->orders[rank].count;
    json_list_member(out, "timeline");
    for (int rank = 0; rank < ranks; rank += each) {
        const RankOrder *orders = &timetable->orders[rank];
        int count = (int)min_of(each, ranks - rank);
        json_next_line(out, 0);
        text_char(out, '{');
        json_string_member(out, "ranks", ranks_text(out->arena, rank, count));
        json_real_member(out, "idle", idle_share(orders, count, timetable->makespan));
        json_list_member(out, "boxes");
        if (each == 1 && actions <= MOST_BOXES) {
            EACH (action, *orders) {
                json_next(out);
                text_format(out, "[%.6f,%.6f,1,%d,%d,%d]", (double)action->start * scale,
                            (double)(action->end - action->start) * scale, action->kind,
                            action->stage, action->microbatch);
            }
        } else {
            const Bar *bars =
                find_bars(out->arena, orders, count, scale * PICTURE_COLUMNS, PICTURE_COLUMNS);
            for (int column = 0; column < PICTURE_COLUMNS; column++) {
                json_next(out);
                text_format(out, "[%.5f,%.5f,%.2f,%d]", (double)column / PICTURE_COLUMNS,
                            1.0 / PICTURE_COLUMNS, bars[column].height, bars[column].kind);
            }
        }
        text_add(out, "]}");
    }
    text_char(out, ']');
}

void orders_json(Text *out, const Timetable *timetable) {
    text_add(out, ",\n \"orders\": [");
    for (int rank = 0; rank < timetable->ranks; rank++) {
        json_next_line(out, 2);
        text_char(out, '[');
        EACH (action, timetable->orders[rank]) {
            json_next(out);
            text_add(out, (const char *[]){"[\"F\"", "[\"B\"", "[\"W\""}[action->kind]);
            json_int_item(out, action->stage);
            json_int_item(out, action->microbatch);
            text_char(out, ']');
        }
        text_char(out, ']');
    }
    text_char(out, ']');
}
