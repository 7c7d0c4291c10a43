// A PyTorch export (.pt2), translated to a plan file.
#pragma once

#include "base/diag.h"

// An op of the export that the library lacks. The plan calls it as a module named `name`, which
// whoever includes the export has to declare.
typedef struct ForeignOp {
    const char *name;
    const char *target, *module; // as PyTorch knows it, and where it is first called
    Strings declaration;         // lines of YAML to start from
    Source source;               // of its first call
} ForeignOp;

typedef struct Export {
    const SourceFile *plan; // YAML text, under the archive's path
    VEC(ForeignOp) foreign_ops;
} Export;

// NULL after an error. One about opening the file points to `wanted_at`.
const Export *export_read(Arena *arena, Diag *diag, const char *path, Source wanted_at);

// Reports that no module declares `op`, and shows how to. Returns false.
bool export_fail_undeclared(Diag *diag, const ForeignOp *op);
