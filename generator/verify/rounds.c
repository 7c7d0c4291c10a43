// The rounds have all sizes at their largest, at their least, and at values that the ranks do not
// divide. Two more put the sizes that meet in a formula at opposite ends, as a long prompt with no
// past and one token after a long one do.
//
// Where that breaks a derived size's bounds, the sizes in it give way in turn. With T and past up
// to 64, and `past + T` too, the first round has T = 64 and past = 0.
#include "verify/rounds.h"

#include "base/numbers.h"

enum { LARGEST, LEAST, UNEVEN, FIRST_LARGEST, FIRST_LEAST };

static int64_t uneven_value(const RunSize *size, int64_t below, int rank_count) {
    int64_t multiples = below / size->multiple_of;
    do
        multiples--;
    while (multiples > 1 && gcd(multiples, rank_count) != 1);
    return max_of(multiples * size->multiple_of, size->min);
}

// How far a derived size lies outside its bounds.
static int64_t excess(const RunSize *derived, const int64_t *values) {
    int64_t value = sg_formula_value(&derived->is->table, values);
    return value > derived->max ? value - derived->max : max_of(derived->min - value, 0);
}

// Moves a size as little as meets the bounds or, failing that, as far as it helps.
static void give_way(const RunSize *derived, const RunSize *size, int64_t *values) {
    int64_t *value = &values[size->index];
    for (int64_t steps = size->max / size->multiple_of; steps && excess(derived, values);) {
        int64_t from = *value, before = excess(derived, values);
        for (int sign = -1; sign <= 1 && *value == from; sign += 2) {
            int64_t distance = steps * size->multiple_of;
            if (distance > (sign < 0 ? from - size->min : size->max - from))
                continue;
            *value = from + sign * distance;
            int64_t after = excess(derived, values);
            if (after >= before || (!after && steps > 1))
                *value = from;
        }
        steps = *value == from ? steps / 2 : steps;
    }
}

// Sets each value to 1 where the size should be at the other end from the first, and else to 0.
static void take_sides(const RunSizes *sizes, int64_t *values) {
    for (int i = 0; i < (int)sizes->count; i++) {
        int partner = -1; // the nearest size before it that it meets
        for (const Formula *formula = sizes->last; formula; formula = formula->before)
            for (int t = 0; sg_formula_uses(&formula->table, i) && t < formula->table.term_count;
                 t++)
                for (int k = 0; k < formula->table.terms[t].degree; k++) {
                    int other = formula->table.terms[t].sizes[k];
                    partner = other < i && other > partner ? other : partner;
                }
        values[i] = partner >= 0 && !values[partner];
    }
}

bool round_sizes(const RunSizes *sizes, int round, int rank_count, int64_t *values) {
    if (round >= FIRST_LARGEST)
        take_sides(sizes, values);
    EACH (each, *sizes) {
        const RunSize *size = *each;
        int64_t *value = &values[size->index], below = size->max;
        bool is_least = round >= FIRST_LARGEST ? *value != (round == FIRST_LEAST) : round == LEAST;
        // Sizes that share a bound each get a part of it.
        EACH (derived, *sizes)
            if (round == UNEVEN && (*derived)->is &&
                sg_formula_uses(&(*derived)->is->table, size->index))
                below = size->max / 2 + size->multiple_of;
        *value = round == UNEVEN ? uneven_value(size, min_of(below, size->max), rank_count)
                 : is_least      ? size->min
                                 : size->max;
    }
    for (size_t i = sizes->count; i--;)
        EACH (derived, *sizes)
            if ((*derived)->is && sg_formula_uses(&(*derived)->is->table, (int)i))
                give_way(*derived, sizes->at[i], values);
    return run_sizes_derive(sizes, values);
}
