// A PyTorch export (.pt2), translated to a plan file.
#pragma once

#include "ir/graph.h"

// What the export says of one result of a foreign op. A size is -1 where it varies at run time.
typedef struct ForeignResult {
    const char *name;
    sg_dtype dtype;
    Shape shape;
} ForeignResult;

// An op of the export that the library lacks. The plan calls it as a module named `name`, which
// whoever includes the export has to declare.
typedef struct ForeignOp {
    const char *name;
    const char *first_call;     // "`my.gate` in module `layers.0`"
    const char *refusal;        // why the library's op of that name will not do, if there is one
    Strings declaration;        // lines of YAML to start from
    VEC(ForeignResult) results; // of every call
} ForeignOp;

typedef struct Export {
    const SourceFile *plan; // YAML text, under the archive's path
    VEC(ForeignOp *) foreign_ops;
    const struct Guards *guards;
} Export;

// NULL after an error. One about opening the file points to `wanted_at`.
const Export *export_read(Arena *arena, Diag *diag, const char *path, Source wanted_at);

// Reports that no module declares `op`, and shows how to. Returns false.
bool export_fail_undeclared(Diag *diag, const Export *export, const ForeignOp *op);

// Whether the graph's sizes are ones that the export holds for, and the declared ops gave the
// results that it has.
bool export_check(Diag *diag, const Export *export, const Graph *graph);
