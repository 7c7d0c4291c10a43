// The objects that rows of NAME.c share: shapes, layouts, ops and moves. Each is named after what
// it holds and listed by name, so a change to the plan leaves the others' lines alone.
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"
#include "emit/c/symbols.h"

typedef struct Definition {
    const char *name, *text;
} Definition;

// Start from the first three members.
typedef struct Shared {
    Arena *arena;
    const sg_plan *plan;
    const Symbols *symbols;
    Map names_by_address, texts_by_name;
    VEC(Definition) definitions;
} Shared;

// Each returns the object's identifier, and defines it when it is new.
const char *shared_shape(Shared *shared, const sg_shape *shape);
const char *shared_layout(Shared *shared, const sg_placement *layout);
const char *shared_op(Shared *shared, const sg_op *op);
const char *shared_move(Shared *shared, const sg_collective *move);
const char *shared_checkpoint(Shared *shared, const sg_checkpoint_names *checkpoint);

// Of the sg_adjustment `1 << bit`: `SEED`.
const char *adjustment_name(unsigned bit);

void shared_write(Text *out, Shared *shared);
