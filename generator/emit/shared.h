// The objects that rows of NAME.c share: shapes, layouts, ops and moves. Each is named after what
// it holds and listed by name, so a change to the plan leaves the others' lines alone.
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"
#include "emit/symbols.h"

typedef struct CDefinition {
    const char *name, *text;
} CDefinition;

// Start from the first three members.
typedef struct CObjects {
    Arena *arena;
    const sg_plan *plan;
    const Symbols *symbols;
    Map names_by_address, texts_by_name;
    VEC(CDefinition) definitions;
} CObjects;

void write_formula(CObjects *shared, Text *text, const sg_formula *formula); // `&NAME` or NULL

// Each returns the object's identifier, and defines it when it is new.
const char *shared_shape(CObjects *shared, const sg_shape *shape);
const char *shared_layout(CObjects *shared, const sg_placement *layout);
const char *shared_op(CObjects *shared, const sg_op *op);
const char *shared_move(CObjects *shared, const sg_collective *move);
const char *shared_checkpoint(CObjects *shared, const sg_checkpoint_names *checkpoint);

void shared_write(Text *out, CObjects *shared);
