// The difference between two labellings, as changes that can be made one at a time.
#pragma once

#include "base/vec.h"

#include <stdint.h>

// What was decided about one thing: a number or a pointer.
typedef uintptr_t Label;

typedef VEC(int) DecisionList;

typedef struct Decisions {
    size_t count; // where only some of several alike changes are needed, the first are made
    VEC(DecisionList) links; // those that affect each other's cost, and so change together
} Decisions;

typedef struct Relabelling {
    DecisionList decisions;
    double saving;
} Relabelling;

typedef VEC(Relabelling) Relabellings;

// `savings` is by decision, and 0 where the labels agree.
Relabellings changes_between(Arena *arena, const Decisions *decisions, const Label *from,
                             const Label *to, const double *savings);

// Makes changes that save `need` and little more, by copying from `to` into `labels`. Returns what
// they save; 0, with no change, if all together save too little.
double changes_make(Relabellings changes, double need, const Label *to, Label *labels);
