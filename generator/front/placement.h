// One placement, in any of its spellings.
#pragma once

#include "front/constant.h"

// As written: a negative `at.dim` or coordinate still counts from the end.
typedef struct WrittenPlacement {
    sg_placement at;
    VEC(int64_t) coords; // of an `On`, in place of `at.holders`
    bool automatic, inner;
    Source source;
} WrittenPlacement;

bool placement_read(Constants constants, const Expr *expr, WrittenPlacement *placement);

// Whether it is one of the names that placements go by, called or not.
bool is_placement(const Expr *expr);

bool is_reduction(Arena *arena, const Expr *expr);

// Without the Python modules before it.
const char *unqualified(const char *name);

enum { MOST_EXPERT_CAPACITY = 1000000 };

// A multiple of an even load, as sg_placement has it. It is rounded up.
int capacity_percent(double factor);
