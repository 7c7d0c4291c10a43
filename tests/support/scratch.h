// Runs the built program, or any command, in a folder that lasts for one test.
#pragma once

#include "base/arena.h"

typedef struct Scratch {
    Arena *arena; // holds every string returned here
    const char *path;
} Scratch;

typedef struct Outcome {
    int status; // as a shell gives it: over 128 for a signal
    const char *out, *err;
} Outcome;

Scratch scratch_new(void);
void scratch_free(Scratch *scratch);

// Names are relative to the folder. Writing makes any folders on the way.
const char *scratch_path(const Scratch *scratch, const char *name);
void scratch_write(const Scratch *scratch, const char *name, const char *text);
const char *scratch_read(const Scratch *scratch, const char *name); // NULL when it is absent

// Leaves a copy of a plan for the test of the JSON Schema, while that is collecting them.
void keep_for_schema(Arena *arena, const char *text);

// Runs a line of sh in the folder, with the built `shardgen` first on the PATH.
Outcome scratch_run(const Scratch *scratch, const char *format, ...) PRINTF_LIKE(2, 3);

// The same, but fails the test unless the status is 0. Returns the standard output.
const char *scratch_succeed(const Scratch *scratch, const char *format, ...) PRINTF_LIKE(2, 3);

// These fail the test, and show the text, unless it has (or lacks) the part.
void assert_contains(const char *text, const char *part);
void assert_lacks(const char *text, const char *part);

// Fails the test unless the status is 2, nothing was printed, and the diagnostics have `part`.
void assert_refused(Outcome outcome, const char *part);
