// Finds the known name that a mistyped one most likely meant.
#pragma once

#include "base/diag.h"

// Start from `Nearest nearest = {.typed = name}` and offer every known name.
typedef struct Nearest {
    const char *typed;
    const char *best;
    size_t distance;
} Nearest;

void nearest_offer(Nearest *nearest, const char *known);

// Adds "did you mean ...?" to the latest diagnostic, if any name was offered. Returns false.
bool diag_suggest(Diag *diag, const Nearest *nearest);
