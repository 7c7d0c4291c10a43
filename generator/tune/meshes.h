// Tries every mesh of a number of devices, with every combination of some dims' values.
#pragma once

#include "front/load.h"
#include "schedule/plan.h"

enum { MOST_CANDIDATES = 100000 };

typedef struct Varied {
    const char *name;
    Strings values;
} Varied;

// From `NAME=a,b,c`, or with no `separator` from `NAME=VALUE`. `option` is for the error.
bool varied_read(Arena *arena, Diag *diag, const char *option, const char *text, char separator,
                 Varied *varied);

typedef struct MeshSearch {
    const char *path;
    LoadOptions load; // its defines fix dims and axes
    size_t devices;
    VEC(Varied) varied;
    bool exact, werror;
    bool exhaustive; // it plans even those that cannot win
} MeshSearch;

typedef enum Standing {
    STANDING_PLANNED,
    STANDING_SLOWER,
    STANDING_TOO_LARGE,
    STANDING_INVALID
} Standing;

typedef struct Contender {
    Strings defines; // the axes, and all else that is fixed or varied, as `NAME=VALUE`
    size_t number;   // in the order of the values, which breaks ties
    Standing standing;
    double bound;       // on its seconds
    Totals totals;      // if it was planned
    const char *reason; // if not
} Contender;

typedef VEC(Contender) Contenders;

// By standing, and the quickest first. The result is the same on any number of cores. False after
// an error in the request, which a contender's failure is not.
bool search_meshes(Arena *arena, Diag *diag, const MeshSearch *search, Contenders *contenders);

// `-D dp=8 -D tp=4`
const char *contender_flags(Arena *arena, const Contender *contender);
