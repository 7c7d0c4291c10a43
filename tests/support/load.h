// Loading plans from strings.
#pragma once

#include "graph/load.h"

// Fails the test, with the diagnostics, if the plan does not load. Its path is `plan.yaml`.
Graph *load_plan(Arena *arena, const char *text);

// Fails the test if the plan loads. Returns the diagnostics as a user would see them.
const char *load_error(Arena *arena, const char *text);

// By any of its names. Fails the test if there is none.
Tensor *tensor_named(const Graph *graph, const char *name);

// All the diagnostics, as printed.
const char *diag_text(const Diag *diag);
