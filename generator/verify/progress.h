// One line on a terminal that says how far a long run has come.
#pragma once

#include <stdbool.h>
#include <stdio.h>

typedef struct Progress {
    FILE *out; // NULL: silent
    double due;
    bool shown;
} Progress;

// Prints nothing for the first half second, and then at most ten times a second.
void progress_show(Progress *progress, const char *stage, size_t done, size_t total);
void progress_clear(Progress *progress);
