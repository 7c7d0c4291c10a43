// Compares what the ranks computed with the unsharded run, step by step.
#pragma once

#include "verify/ranks.h"
#include "verify/verify.h"

// Appends the first tensor that differs, if any, to `report`.
Verdict compare_runs(const Trial *trial, const Records *records, Diag *diag, Text *report);

// Appends its op or move, and what it reads and writes.
void describe_step(Text *out, const Step *step);
