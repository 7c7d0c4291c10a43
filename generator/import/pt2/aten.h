// How ATen's ops are written in the plan language.
#pragma once

#include "import/pt2/decoder.h"

typedef enum AtenFlag {
    ATEN_VIEW = 1,       // its results may share the memory of its first argument
    ATEN_IDLE = 2,       // it changes nothing when its result has the type of that argument
    ATEN_TYPED = 4,      // it is told the element type of its result, which a plan could change
    ATEN_FIRST_ONLY = 8, // the call gives only the first of its results
    ATEN_BY_NAME = 16,   // all arguments but the first are passed by keyword
} AtenFlag;

typedef struct AtenRow {
    const char *op; // with an overload, for that one alone; `var.` is the default one

    // NULL: the op of the same name, with the arguments as they come. A name: that op, likewise.
    // Otherwise a template of calls and literals, in which `{arg}` or `{arg=default}` is one of
    // ATen's arguments, `{self}` is the first whatever its name, and `{$dtype}` and `{$shape}` are
    // the result's.
    const char *call;
    unsigned flags;
    const char *unless; // the row does not hold when this argument is true
    const char *all;    // with ATEN_FIRST_ONLY, a `call` that gives all its results
} AtenRow;

// NULL for an op outside ATen that has no row.
const AtenRow *aten_row(Decoder *decoder, const ImportStatement *node);

// Whether the table says why a call of `op` is the same without that argument. NULL: of any op.
bool aten_can_drop(const char *op, const char *arg);

// The node as a call. It is NULL when the row needs an argument that the node lacks, or has no
// place for one that it has, which `node->refusal` then names.
Expr *aten_call(Decoder *decoder, const AtenRow *row, ImportStatement *node);
