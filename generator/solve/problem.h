// A labelling problem: give each variable one of its labels, at the least total cost.
//
// A variable costs what its label does. A coupling carries something from one variable, its source,
// to others, its sinks. Each end's label puts that end in a state, and a table prices the change
// from one state to another. With one sink, that is any cost of two labels. Several sinks can
// share: each state that they take is reached once, from the source or from the intermediate, which
// is whichever of those states serves best.
#pragma once

#include "base/text.h"
#include "base/vec.h"

#include <stdbool.h>

// Both parts are finite, and neither is negative. No saving in value is worth one more violation.
typedef struct Cost {
    double value, violations;
} Cost;

static inline Cost cost_add(Cost a, Cost b) {
    return (Cost){a.value + b.value, a.violations + b.violations};
}

static inline Cost cost_times(Cost cost, double weight) {
    return (Cost){cost.value * weight, cost.violations * weight};
}

// A difference that rounding could explain is none.
static inline bool cost_less(Cost a, Cost b) {
    const double surely = 1 - 1e-13;
    return a.violations < b.violations * surely ||
           (a.violations * surely <= b.violations && a.value < b.value * surely);
}

static inline Cost cost_least(Cost a, Cost b) {
    return cost_less(b, a) ? b : a;
}

typedef struct Variable {
    int label_count; // at least 1
    const Cost *costs;
} Variable;

// One end of a coupling. A variable may be at several.
typedef struct Terminal {
    int variable;
    const int *states; // by label
} Terminal;

typedef struct Coupling {
    const Terminal *terminals; // the source, then the sinks
    int sink_count;
    int source_states, sink_states; // how many there are; the sinks number theirs alike

    // [origin][sink's state]. The origins are the source's states and then, if there are several
    // sinks, theirs, each of which is no distance from itself.
    const Cost *table;
    double weight;
} Coupling;

typedef struct Problem {
    VEC(Variable) variables;
    VEC(Coupling) couplings;
} Problem;

static inline int coupling_origins(const Coupling *coupling) {
    return coupling->source_states + (coupling->sink_count > 1 ? coupling->sink_states : 0);
}

// `labels` is by variable, here and below.
Cost coupling_cost(const Coupling *coupling, const int *labels);
Cost problem_cost(const Problem *problem, const int *labels);

// Where two labellings differ, in components that share no coupling: each can be switched from one
// labelling to the other alone, and changes the cost by the same amount whatever the rest do.
typedef struct Components {
    int *component_of; // by variable; -1 where the two agree
    int count;
    Cost *before, *after; // by component: the costs that involve it
} Components;

Components problem_components(Arena *arena, const Problem *problem, const int *before,
                              const int *after);

// Gives `labels` those components of `proposed` that lower the cost.
void problem_fuse(const Arena *parent, const Problem *problem, int *labels, const int *proposed);

// Every cost, as text. `3!0.5` is 3 violations and a value of 0.5.
void problem_dump(Text *out, const Problem *problem);
