// Planning at start-up: the tables that `shardgen generate` would write, made in memory. Link
// shardgen::planner. Any number of threads may call these at once. They never print or exit.
#ifndef SHARDGEN_PLANNER_H
#define SHARDGEN_PLANNER_H

#include "shardgen/error.h"
#include "shardgen/plan.h"

#ifdef __cplusplus
extern "C" {
#endif

// Plans the file at `path`. Each of the `count` defines is `NAME=VALUE`, as after -D. NULL after an
// error, which fills `error` unless that is NULL.
const sg_plan *sg_plan_make(const char *path, const char *const *defines, int count,
                            sg_error *error);

// The same, as if that file held the `size` bytes at `text`. It need not exist: `path` names the
// plan and its errors, and includes are looked for beside it.
const sg_plan *sg_plan_make_text(const char *path, const char *text, size_t size,
                                 const char *const *defines, int count, sg_error *error);

// The warnings of a plan made here, as lines of text; "" if it has none.
const char *sg_plan_warnings(const sg_plan *plan);

// After the last use of its contexts and views. `plan` may be NULL.
void sg_plan_free(const sg_plan *plan);

#ifdef __cplusplus
}
#endif
#endif
