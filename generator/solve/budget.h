// The best labels whose peak use of a resource is within a limit, for a caller that can find the
// cheapest labels at any price of that resource. It knows nothing of what they mean.
#pragma once

#include "solve/changes.h"
#include "solve/problem.h"

typedef struct Measure {
    Cost cost;    // as `choose` counts it, without the price
    double score; // what really matters: the cost's value, or a truer estimate of it
    double peak;
} Measure;

// A decision must use less than it does with this label, or else no less. These form a list.
typedef struct Restriction {
    int decision;
    Label label;
    bool uses_less;
    const struct Restriction *next;
} Restriction;

typedef struct Budget {
    double limit;
    Decisions decisions;
    double fixed_cost; // of any change at all, which in a small problem may outweigh the rest
    int tries;         // how often it may call `choose` once it has labels that fit
    void *context;

    // Turns `labels` into those of least cost + price * usage. The usage is a sum over the
    // decisions, and stands in for the peak, which is not.
    void (*choose)(void *context, double price, const Restriction *restrictions, Label *labels);

    void (*find_usage)(void *context, const Label *labels, double *by_decision);
    Measure (*measure)(void *context, const Label *labels);

    // From now on, what is in use at these labels' peak counts `weight` more times in the usage.
    void (*weigh_peak)(void *context, const Label *labels, double weight);
} Budget;

// `cheapest` are the labels at no price. Returns those of best score that fit or, if it finds none,
// those of the lowest peak. That peak does not depend on the limit, so it is one that can be met.
const Label *budget_fit(Arena *arena, const Budget *budget, const Label *cheapest);
