// A table of measured runs, as spreadsheets save it.
#pragma once

#include "base/diag.h"

enum { MOST_RUNS = 1000 };

typedef struct MeasuredRun {
    const char *path; // of its plan
    Strings defines;  // each `NAME=VALUE`
    double seconds;
    Source source;
} MeasuredRun;

typedef VEC(MeasuredRun) MeasuredRuns;

// False after an error. Otherwise there is at least one run.
bool runs_read(Arena *arena, Diag *diag, const char *path, MeasuredRuns *runs);
