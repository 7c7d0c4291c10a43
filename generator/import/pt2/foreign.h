// Ops that the library lacks, as calls of modules that the user declares.
#pragma once

#include "import/pt2/export.h"
#include "import/pt2/program.h"

// Start from `ForeignOps ops = {.arena = arena, .export = export}`.
typedef struct ForeignOps {
    Arena *arena;
    Export *export;
    Map by_name, by_form;
} ForeignOps;

// Records the step's op, and returns the step with a call of it, whose first result has the name of
// the step. `refusal` is as in a ForeignOp.
FxNode foreign_call(ForeignOps *ops, const FxNode *step, const char *refusal);

// Whether the declared ops gave the results that the export has.
bool foreign_check(Diag *diag, const Export *export, const Graph *graph);
