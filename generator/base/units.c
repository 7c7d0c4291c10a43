#include "base/units.h"

#include <inttypes.h>
#include <math.h>

// `units` go up by thousands, and end with NULL.
static const char *scaled(Arena *arena, double value, const char *const *units) {
    for (; value >= 999.5 && units[1]; units++)
        value /= 1000;
    return arena_format(arena, value >= 999.5 && value < 1e9 ? "%.0f %s" : "%.3g %s", value,
                        *units);
}

const char *bytes_text(Arena *arena, int64_t bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB", NULL};
    return scaled(arena, (double)bytes, units);
}

const char *seconds_text(Arena *arena, double seconds) {
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    return seconds > 0 ? scaled(arena, seconds * 1e9, units) : "0 s";
}

const char *flops_text(Arena *arena, int64_t flops) {
    static const char *const units[] = {"FLOP",  "kFLOP", "MFLOP", "GFLOP",
                                        "TFLOP", "PFLOP", "EFLOP", NULL};
    return scaled(arena, (double)flops, units);
}

const char *change_text(Arena *arena, double before, double after) {
    if (before == after)
        return "";
    if (before == 0)
        return "new";
    double percent = 100 * (after - before) / before;
    return arena_format(arena, fabs(percent) >= 10 ? "%+.0f%%" : "%+.2g%%", percent);
}

const char *count_text(Arena *arena, int64_t count, const char *noun) {
    return arena_format(arena, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}
