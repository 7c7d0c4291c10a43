// Figures for people: three significant digits and a decimal unit.
#pragma once

#include "base/arena.h"

#include <stdint.h>

// `11.2 GB`
const char *bytes_text(Arena *arena, int64_t bytes);

// `1.8 ms`
const char *seconds_text(Arena *arena, double seconds);

// `550 GFLOP`
const char *flops_text(Arena *arena, int64_t flops);

// `+12%`, `-0.3%`; empty when the two are equal.
const char *change_text(Arena *arena, double before, double after);

// `1 rank`, `4 ranks`
const char *count_text(Arena *arena, int64_t count, const char *noun);
