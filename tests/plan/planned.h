// Planning from a string, and looking at the result.
#pragma once

#include "schedule/plan.h"

typedef struct Planned {
    Arena *arena;
    const Plan *plan; // NULL after an error
    const char *said; // the diagnostics, as printed
} Planned;

// The plan file must load.
Planned try_planning(const char *format, ...) PRINTF_LIKE(1, 2);

// `[S(0), R]`
const char *layout_named(Planned planned, const char *tensor);

// The moves between ranks, in order: `x:all_gather y:all_reduce`.
const char *collectives_of(Planned planned);

void assert_verifies(Planned planned);
