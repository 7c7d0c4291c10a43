// Shields work from the state of the thread that asks for it.
#pragma once

#include <stdbool.h>

// Runs `work` as the program would: on a stack of 8 MiB, in the C locale, and with the default
// rounding. Returns when it is done. False if the system has no room for that.
bool run_isolated(void (*work)(void *context), void *context);
