// Loading plans from strings.
#pragma once

#include "driver/plan.h"
#include "front/load.h"

// Fails the test, with the diagnostics, if the plan does not load. Its path is `plan.yaml`.
Job *load_plan(Arena *arena, const char *text);

// Fails the test if the plan loads. Returns the diagnostics as a user would see them.
const char *load_error(Arena *arena, const char *text);

// By any of its names. Fails the test if there is none.
Tensor *tensor_named(const Job *job, const char *name);

// All the diagnostics, as printed.
const char *diag_text(const Diag *diag);

// A plan that is refused, and up to three parts of what the user is told.
typedef struct Refusal {
    const char *plan, *parts[3];
} Refusal;

// `before` goes in front of each plan.
void assert_plans_refused(const char *before, const Refusal *refusals, size_t count);

// `count` copies of `piece`.
const char *repeated(Arena *arena, const char *piece, size_t count);
