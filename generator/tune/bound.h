// What no plan of a job can beat, at a small part of the cost of planning it.
#pragma once

#include "ir/job.h"

// Of a rank's parameters, gradients and state, the optimizer's included.
int64_t least_stored_bytes(const Job *job);

// 0 if nothing is known.
double least_seconds(const Job *job);
