// Random edits of a plan file that random_plan() made, such as a pull request might bring.
#pragma once

#include "ir/job.h"
#include "support/random.h"

extern const int edit_kind_count;

enum { TIMETABLE_EDITS = 3 }; // the first kinds, which need a pipeline

const char *edit_kind_name(int kind);

// `text` with one edit, which may leave it unchanged or invalid. `graph` is what `text` loads as.
const char *random_edit(Arena *arena, Random *random, int kind, const char *text, const Job *job);
