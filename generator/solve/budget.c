// Lagrangian relaxation, with a knapsack and a little branching to close its gap.
//
// 1. Raise the price until the cheapest labels fit. Wherever the usage falls and the peak does not
//    follow, the usage has left out something that matters, so weigh what is in use at that peak.
// 2. Find the breakpoint. The labels that some price picks are the corners of a convex curve of
//    cost against usage. The slope between two corners, one over the limit and one within it, is
//    the price at which they tie. That price picks a corner between them, or there is none.
// 3. Mix the two. Alike things all change at the same price, so the corner that fits is often far
//    below the limit. Make only as many of the changes between them as are needed.
// 4. Branch, if the mix still costs more than the line between the corners does at the limit. The
//    decision that saves most must either save something or not, and each case goes on from 2.
//
// Say 32 layers each take 1 ms longer to save 1 GB, and the limit is 2.5 GB too low. Every price
// under 1 ms/GB saves nothing, and every higher one costs 32 ms; the mix changes 3 layers. Now add
// a table that saves 10 GB for 9 ms. It changes first, at 0.9 ms/GB, and cannot be divided. The
// branch in which it stays finds the 3 layers again.
#include "solve/budget.h"

#include <math.h>
#include <string.h>

// At the first price, the whole peak is worth this share of the cost.
static const double FIRST_PRICE = 1.0 / 8, PRICE_FACTOR = 4;
enum { MOST_RAISES = 8, MOST_WEIGHINGS = 8, MOST_STEPS_TO_CROSS = 4, MOST_MIXES = 5 };

// A smaller share of the cost is not worth another try.
static const double NOTABLE = 2e-3;

// Once labels fit, a peak that was misjudged gets this share of the weight so far.
static const double CORRECTION = 0.3;

typedef struct Point {
    const Label *labels;
    Measure measure;
    double *usages, usage; // by decision, and in all
    double weight;         // the total weight at which those were found
} Point;

// A part of the search that is still to do. One of its points may be missing at first.
typedef struct Bracket {
    const Restriction *restrictions;
    Point *over, *within;
    double price;    // the latest, for a total weight of 1
    double estimate; // of the least cost that fits
} Bracket;

typedef struct BudgetSearch {
    Arena *arena;
    const Budget *budget;
    const Point *best;
    double least_cost; // of those that fit, which need not be the one of best score
    double weight;     // how many times over the usage counts the peak
    int tries;
    VEC(Bracket) open;
} BudgetSearch;

static bool fits(const BudgetSearch *search, const Point *point) {
    return point->measure.peak <= search->budget->limit;
}

static double cost_of(const Point *point) {
    return point->measure.cost.value;
}

static double usage_of(const BudgetSearch *search, Point *point) {
    const Budget *budget = search->budget;
    if (point->weight != search->weight) {
        point->weight = search->weight;
        point->usage = 0;
        budget->find_usage(budget->context, point->labels, point->usages);
        for (size_t i = 0; i < budget->decisions.count; i++)
            point->usage += point->usages[i];
    }
    return point->usage / point->weight;
}

static bool is_better(const BudgetSearch *search, const Point *a, const Point *b) {
    if (!fits(search, a) || !fits(search, b))
        return a->measure.peak < b->measure.peak;
    return cost_less((Cost){a->measure.score, a->measure.cost.violations},
                     (Cost){b->measure.score, b->measure.cost.violations});
}

static Point *point_of(BudgetSearch *search, const Label *labels) {
    const Budget *budget = search->budget;
    Point *point = NEW(search->arena, Point);
    *point = (Point){labels, budget->measure(budget->context, labels),
                     .usages = NEW_ARRAY(search->arena, double, budget->decisions.count)};
    if (!search->best || is_better(search, point, search->best))
        search->best = point;
    if (fits(search, point) &&
        point->measure.cost.violations <= search->best->measure.cost.violations)
        search->least_cost = fmin(search->least_cost, cost_of(point));
    return point;
}

static Label *copy_labels(const BudgetSearch *search, const Point *point) {
    return arena_copy(search->arena, point->labels,
                      search->budget->decisions.count * sizeof(Label));
}

// The point that the bracket's price picks, which may be one of its own.
static Point *try_price(BudgetSearch *search, const Bracket *bracket) {
    const Budget *budget = search->budget;
    Label *labels = copy_labels(search, bracket->over ? bracket->over : bracket->within);
    budget->choose(budget->context, bracket->price / search->weight, bracket->restrictions, labels);
    search->tries++;
    Point *known[] = {bracket->over, bracket->within};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i] &&
            memcmp(known[i]->labels, labels, budget->decisions.count * sizeof *labels) == 0)
            return known[i];
    return point_of(search, labels);
}

static void weigh_peak(BudgetSearch *search, const Point *point, double weight) {
    search->budget->weigh_peak(search->budget->context, point->labels, weight);
    search->weight += weight;
}

// Step 1. Nothing but its end depends on the limit.
static void raise_price(BudgetSearch *search, Bracket *bracket) {
    for (int raises = 0, weighings = 0; raises <= MOST_RAISES;) {
        Point *last = bracket->over, *next = try_price(search, bracket);
        *(fits(search, next) ? &bracket->within : &bracket->over) = next;
        if (bracket->within)
            return;
        double expected = usage_of(search, last) - usage_of(search, next);
        bool misled = expected > NOTABLE * last->measure.peak &&
                      last->measure.peak - next->measure.peak < expected / 4;
        if ((misled || raises == MOST_RAISES) && weighings++ < MOST_WEIGHINGS) {
            weigh_peak(search, next, 1);
        } else {
            bracket->price *= PRICE_FACTOR;
            raises++;
        }
    }
}

// How far along the way from `over` to `within` the peak would meet the limit.
static double share_needed(const BudgetSearch *search, const Bracket *bracket) {
    double over = bracket->over->measure.peak;
    return (over - search->budget->limit) / (over - bracket->within->measure.peak);
}

static double saving_across(const BudgetSearch *search, const Bracket *bracket) {
    return usage_of(search, bracket->over) - usage_of(search, bracket->within);
}

static bool could_gain(const BudgetSearch *search, double cost) {
    return cost < (1 - NOTABLE) * search->least_cost;
}

// Step 2. False if it ends without two points that trade cost for usage.
static bool find_breakpoint(BudgetSearch *search, Bracket *bracket) {
    for (int steps = 0; !bracket->over || !bracket->within; steps++) {
        if (steps == MOST_STEPS_TO_CROSS || search->tries >= search->budget->tries ||
            (bracket->over && !could_gain(search, cost_of(bracket->over))))
            return false;
        bracket->price *= bracket->over ? PRICE_FACTOR : 1 / PRICE_FACTOR;
        Point *next = try_price(search, bracket);
        *(fits(search, next) ? &bracket->within : &bracket->over) = next;
    }
    for (;;) {
        double saving = saving_across(search, bracket), cost = cost_of(bracket->over);
        if (saving <= 0 || cost_of(bracket->within) <= cost || !could_gain(search, cost))
            return false;
        if (search->tries >= search->budget->tries)
            return true;
        bracket->price = (cost_of(bracket->within) - cost) / saving;
        Point *next = try_price(search, bracket);
        double saved = usage_of(search, bracket->over) - usage_of(search, next);
        if (bracket->price * saved - (cost_of(next) - cost) <= NOTABLE / 10 * cost)
            return true;
        if (!fits(search, next) && saved > saving * share_needed(search, bracket))
            weigh_peak(search, next, CORRECTION * search->weight);
        *(fits(search, next) ? &bracket->within : &bracket->over) = next;
    }
}

// Step 3. The peak only roughly follows the usage, so the saving that is needed is found by the
// secant method, between mixes that save too little and enough.
static void mix(BudgetSearch *search, Bracket bracket, const double *savings) {
    const Point *from = bracket.over, *to = bracket.within;
    Relabellings changes = changes_between(search->arena, &search->budget->decisions, from->labels,
                                           to->labels, savings);
    double little = 0, enough = from->usage - to->usage;
    for (int i = 0; i < MOST_MIXES; i++) {
        double need = little + (enough - little) * share_needed(search, &bracket);
        Label *labels = copy_labels(search, from);
        double saving = changes_make(changes, need, to->labels, labels);
        if (saving <= little || saving >= enough * (1 - 1e-9))
            return;
        Point *mixed = point_of(search, labels);
        *(fits(search, mixed) ? &bracket.within : &bracket.over) = mixed;
        *(fits(search, mixed) ? &enough : &little) = saving;
    }
}

// Steps 2 to 4. Of its two branches, that of the corner nearer to the limit is opened first.
static void explore(BudgetSearch *search, Bracket bracket) {
    if (!find_breakpoint(search, &bracket))
        return;
    Point *over = bracket.over, *within = bracket.within;
    double share = share_needed(search, &bracket);
    double estimate = cost_of(over) + share * (cost_of(within) - cost_of(over));
    if (!could_gain(search, estimate))
        return;
    double *savings = NEW_ARRAY(search->arena, double, search->budget->decisions.count);
    int largest = 0;
    for (int i = 0; i < (int)search->budget->decisions.count; i++) {
        savings[i] = over->usages[i] - within->usages[i];
        largest = savings[i] > savings[largest] ? i : largest;
    }
    mix(search, bracket, savings);
    for (int side = 0; side < 2; side++) {
        bool uses_less = (share > 0.5) != side;
        Restriction *added = NEW(search->arena, Restriction);
        *added = (Restriction){largest, over->labels[largest], uses_less, bracket.restrictions};
        PUSH(search->arena, search->open,
             (Bracket){added, uses_less ? NULL : over, uses_less ? within : NULL, bracket.price,
                       estimate});
    }
}

const Label *budget_fit(Arena *arena, const Budget *budget, const Label *cheapest) {
    BudgetSearch search = {arena, budget, .least_cost = INFINITY, .weight = 1};
    Bracket root = {.over = point_of(&search, cheapest)};
    if (fits(&search, root.over))
        return cheapest;
    root.price = FIRST_PRICE * (cost_of(root.over) + budget->fixed_cost) / root.over->measure.peak;
    raise_price(&search, &root);
    search.tries = 0;
    if (root.within)
        explore(&search, root);
    // Best first.
    for (size_t done = 0; done < search.open.count && search.tries < budget->tries; done++) {
        Bracket *rest = search.open.at + done, *next = rest;
        for (Bracket *other = rest; other < search.open.at + search.open.count; other++)
            next = other->estimate < next->estimate ? other : next;
        Bracket bracket = *next;
        memmove(rest + 1, rest, (size_t)(next - rest) * sizeof *rest);
        if (could_gain(&search, bracket.estimate))
            explore(&search, bracket);
    }
    return search.best->labels;
}
