#pragma once

typedef void Work(void *user);

double seconds_now(void);

// Sorts `values`.
double median(double *values, int count);

// The mean time of one call, over `calls` of them.
double time_calls(Work *work, void *user, int calls);
