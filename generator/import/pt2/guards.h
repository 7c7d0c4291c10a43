// The sizes for which an export holds. It has only the branches that the example inputs took, and
// says where those are right: in its symbols' bounds, its guards and its assertions.
#pragma once

#include "import/pt2/condition.h"

// A symbol, for after the program is gone.
typedef struct Dimension {
    const char *name, *input;
    int dim;
    int64_t factor; // of the symbol in that dimension of the input
    int64_t hint;
    bool is_stuck; // it is a run-time size, but the guards left it no other value
} Dimension;

typedef struct Guards {
    VEC(Condition) conditions;
    VEC(Dimension) dimensions; // by Symbol.index
    const char *unread;        // a guard that is not understood, so that no size may vary
    int64_t budget;            // what is left for `guards_limit`
} Guards;

// Once the symbols have their names.
Guards *guards_read(Arena *arena, const Program *program);

// Gives the symbol a `max` and a `multiple_of` within which the export holds, whatever values the
// symbols that already vary take. They always allow its hint.
void guards_limit(const Program *program, Symbol *symbol);

// Whether the export holds for every size that the graph's inputs may have.
bool guards_check(const Guards *guards, const Graph *graph, Diag *diag);
