// Runs shardgen on a plan, with at most 1 GB of memory.
#pragma once

#include "base/text.h"
#include "support/load.h"
#include "support/scratch.h"

extern Scratch scratch;
void set_up(void);
void tear_down(void);

// `arguments` follow `shardgen`. Sanitizers reserve far more address space, so they run uncapped.
Outcome run_capped(const char *arguments);

// These save the plan as plan.yaml. The first wants a `limit` error that holds `limit`.
void assert_past_limit(const char *plan, const char *limit);
void assert_generates(const char *plan);

// `count` copies of `piece`, each with its number in place of `#` and the next in place of `%`.
const char *numbered(const char *piece, int count);

#define JOIN(...) arena_format(scratch.arena, __VA_ARGS__)
