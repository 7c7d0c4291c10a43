// Independent pieces of work on all cores.
#pragma once

#include <stddef.h>

// Calls `work` once for each index below `count`, starting them in order. With `doing`, and a
// terminal for standard error, a line there counts them meanwhile: `planning 12 of 220`.
void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context,
                  const char *doing);
