// Runs a plan through the runtime on every rank, and compares it with the unsharded run.
#pragma once

#include "schedule/plan.h"

typedef struct VerifyOptions {
    const char *data_path; // a safetensors file, or NULL
    uint64_t seed;         // of the values that are made up
    FILE *progress;        // a terminal, or NULL
} VerifyOptions;

// These are the exit statuses of the command.
typedef enum Verdict { VERIFY_AGREES, VERIFY_DIFFERS, VERIFY_FAILED } Verdict;

// Appends to `report` what was compared, or the first tensor that differs. VERIFY_FAILED comes with
// an error in `diag`.
Verdict verify_plan(const Plan *plan, const VerifyOptions *options, Diag *diag, Text *report);
