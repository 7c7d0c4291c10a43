// Takes what a reader accepted on through the later stages, checking what they promise.
#pragma once

#include "fuzz/target.h"
#include "lock/lock.h"

// Plans a small graph, writes it in every format, and runs it if it is tiny. False if the planner
// refuses it.
bool run_stages(const Attempt *attempt, Job *job);

// Compares two locks, in every format.
void run_diff(const Attempt *attempt, const Lock *old, const Lock *new);

void require_json(const Text *text);
