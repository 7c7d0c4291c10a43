// The sizes of a tensor.
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "shardgen/layout.h"

// A size that model code binds before each run.
typedef struct RunSize {
    const char *name;
    int64_t max, multiple_of;
    int index; // among the plan's run-time sizes
} RunSize;

// Where `varies[d]` is set, dims[d] is a whole multiple of its `max` and shrinks with it.
typedef struct Shape {
    int dim_count;
    int64_t dims[SG_MAX_DIMS];
    const RunSize *varies[SG_MAX_DIMS];
} Shape;

// Equal shapes from one `shapes` map are the same pointer.
const Shape *shape_intern(Arena *arena, Map *shapes, const Shape *shape);

// INT64_MAX when it overflows.
int64_t shape_numel(const Shape *shape);

// `[8, 2048]`
const char *shape_text(Arena *arena, const Shape *shape);
