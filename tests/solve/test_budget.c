#include "solve/budget.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <math.h>

enum { MOST_ITEMS = 40, MOMENTS = 2 };

// Label 1 saves all of an item's size, at a cost. An item is in use at some of the moments.
typedef struct Item {
    double cost, size;
    unsigned moments;
} Item;

typedef struct Shelf {
    Item items[MOST_ITEMS];
    size_t count;
    double weights[MOMENTS]; // at first, the usage knows only the first moment
    int choices;
} Shelf;

static double weighted_size(const Shelf *shelf, size_t i) {
    double weight = 0;
    for (int moment = 0; moment < MOMENTS; moment++)
        weight += shelf->items[i].moments >> moment & 1 ? shelf->weights[moment] : 0;
    return weight * shelf->items[i].size;
}

static void choose(void *context, double price, const Restriction *restriction, Label *labels) {
    Shelf *shelf = context;
    shelf->choices++;
    for (size_t i = 0; i < shelf->count; i++)
        labels[i] = shelf->items[i].cost < price * weighted_size(shelf, i);
    for (; restriction; restriction = restriction->next)
        labels[restriction->decision] = restriction->uses_less;
}

static void find_usage(void *context, const Label *labels, double *usage) {
    for (size_t i = 0; i < ((Shelf *)context)->count; i++)
        usage[i] = labels[i] ? 0 : weighted_size(context, i);
}

static double in_use(const Shelf *shelf, const Label *labels, int moment) {
    double total = 0;
    for (size_t i = 0; i < shelf->count; i++)
        total += !labels[i] && shelf->items[i].moments >> moment & 1 ? shelf->items[i].size : 0;
    return total;
}

// Everything costs 100 and uses 10, whatever the labels.
static Measure measure(void *context, const Label *labels) {
    const Shelf *shelf = context;
    double cost = 100;
    for (size_t i = 0; i < shelf->count; i++)
        cost += labels[i] ? shelf->items[i].cost : 0;
    return (Measure){
        {cost, 0}, cost, 10 + fmax(in_use(shelf, labels, 0), in_use(shelf, labels, 1))};
}

static void weigh_peak(void *context, const Label *labels, double weight) {
    Shelf *shelf = context;
    shelf->weights[in_use(shelf, labels, 1) > in_use(shelf, labels, 0)] += weight;
}

// The labels, as digits. With `is_linked`, the items change in pairs.
static const char *fit(Arena *arena, Shelf *shelf, double limit, int tries, bool is_linked,
                       Measure *result) {
    shelf->weights[0] = 1;
    shelf->weights[1] = shelf->choices = 0;
    Budget budget = {
        limit, {.count = shelf->count}, 0, tries, shelf, choose, find_usage, measure, weigh_peak};
    for (int i = 0; is_linked && i + 1 < (int)shelf->count; i += 2) {
        DecisionList pair = {0};
        PUSH(arena, pair, i);
        PUSH(arena, pair, i + 1);
        PUSH(arena, budget.decisions.links, pair);
    }
    const Label *labels = budget_fit(arena, &budget, NEW_ARRAY(arena, Label, shelf->count));
    *result = measure(shelf, labels);
    char *digits = NEW_ARRAY(arena, char, shelf->count + 1);
    for (size_t i = 0; i < shelf->count; i++)
        digits[i] = (char)('0' + labels[i]);
    return digits;
}

static Shelf alike(size_t count) {
    Shelf shelf = {.count = count};
    for (size_t i = 0; i < count; i++)
        shelf.items[i] = (Item){1, 1, 1};
    return shelf;
}

Test(budget, changes_only_the_first_few_of_alike_things) {
    Arena *arena = arena_new();
    Shelf shelf = alike(8);
    Measure result;
    cr_assert_str_eq(fit(arena, &shelf, 18, 0, false, &result), "00000000");
    cr_assert_eq(shelf.choices, 0);
    cr_assert_str_eq(fit(arena, &shelf, 15.5, 0, false, &result), "11100000");
    cr_assert_str_eq(fit(arena, &shelf, 15, 0, false, &result), "11100000");
    cr_assert_str_eq(fit(arena, &shelf, 15, 0, true, &result), "11110000");
    cr_assert_str_eq(fit(arena, &shelf, 10, 0, false, &result), "11111111");
    arena_free(arena);
}

Test(budget, passes_over_a_bargain_that_is_too_large) {
    Arena *arena = arena_new();
    Shelf shelf = alike(13);
    shelf.items[0] = (Item){9, 10, 1};
    Measure result;
    cr_assert_str_eq(fit(arena, &shelf, 32 - 2.5, 10, false, &result), "0111000000000");
    cr_assert_str_eq(fit(arena, &shelf, 32 - 9.5, 10, false, &result), "1000000000000");
    cr_assert_str_eq(fit(arena, &shelf, 32 - 11.5, 10, false, &result), "1110000000000");
    arena_free(arena);
}

static Shelf random_shelf(Random *random, int most_moments) {
    Shelf shelf = {.count = 10};
    for (size_t i = 0; i < shelf.count; i++)
        shelf.items[i] = (Item){random_between(random, 1, 50), random_between(random, 1, 50),
                                (unsigned)random_between(random, 1, most_moments)};
    return shelf;
}

static double least_cost(Shelf *shelf, double limit) {
    double least = INFINITY;
    for (unsigned set = 0; set < 1U << shelf->count; set++) {
        Label labels[MOST_ITEMS];
        for (size_t i = 0; i < shelf->count; i++)
            labels[i] = set >> i & 1;
        Measure found = measure(shelf, labels);
        least = found.peak <= limit ? fmin(least, found.score) : least;
    }
    return least;
}

Test(budget, solves_knapsacks_given_enough_tries) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        Arena *arena = arena_new();
        Random random = {seed};
        Shelf shelf = random_shelf(&random, 1);
        double limit = random_between(&random, 10, 200);
        Measure result;
        fit(arena, &shelf, limit, 1000, false, &result);
        cr_assert_leq(result.peak, limit);
        cr_assert_leq(result.score, least_cost(&shelf, limit) * 1.0021, "seed %d", (int)seed);
        arena_free(arena);
    }
}

Test(budget, learns_of_a_second_peak_within_its_tries) {
    double excess = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        Arena *arena = arena_new();
        Random random = {seed};
        Shelf shelf = random_shelf(&random, 3);
        double limit = random_between(&random, 10, 120);
        Measure result;
        fit(arena, &shelf, limit, 0, false, &result);
        int until_it_fits = shelf.choices;
        fit(arena, &shelf, limit, 30, false, &result);
        cr_assert_leq(shelf.choices, until_it_fits + 30);
        cr_assert_leq(result.peak, limit, "seed %d", (int)seed);
        excess += result.score / least_cost(&shelf, limit) - 1;
        arena_free(arena);
    }
    cr_assert_lt(excess / 200, 0.03, "%g", excess / 200);
}

Test(budget, gives_the_lowest_peak_when_nothing_fits) {
    for (uint64_t seed = 0; seed < 50; seed++) {
        Arena *arena = arena_new();
        Shelf shelf = random_shelf(&(Random){seed}, 3);
        Measure result;
        cr_assert_str_eq(fit(arena, &shelf, 9, 10, false, &result), "1111111111");
        arena_free(arena);
    }
}
