// Formulas against plain arithmetic, at every value of three small run-time sizes.
#include "layout/size.h"
#include "support/random.h"

#include <criterion/criterion.h>

enum { SIZE_COUNT = 3, MOST_POINTS = 7 * 7 * 7 };

// A Size, beside what it should come to at each point.
typedef struct Checked {
    Size size;
    int64_t values[MOST_POINTS];
} Checked;

typedef struct Grid {
    RunSizes sizes;
    int64_t points[MOST_POINTS][SIZE_COUNT + 1];
    int count;
} Grid;

static void fill_grid(Grid *grid, Random *random) {
    static const char *const names[] = {"A", "B", "C"};
    Size sum = fixed_size(0);
    for (int i = 0; i < SIZE_COUNT; i++) {
        int64_t step = random_between(random, 1, 3), least = random_between(random, 0, 2);
        RunSize size = {names[i], step * random_between(random, 3, 6), step, .min = step * least};
        Size value = run_size_add(&grid->sizes, size);
        sum = i ? size_add(sum, value) : sum;
    }
    if (random_between(random, 0, 1))
        run_size_add(&grid->sizes, (RunSize){"L", (sum.value + least_size(sum)) / 2, 1,
                                             least_size(sum), .is = sum.varies});
    for (int code = 0; code < MOST_POINTS; code++) {
        int64_t *point = grid->points[grid->count];
        bool is_valid = true;
        for (int i = 0, rest = code; i < SIZE_COUNT; i++, rest /= 7) {
            const RunSize *size = grid->sizes.at[i];
            point[i] = rest % 7 * size->multiple_of;
            is_valid &= point[i] >= size->min && point[i] <= size->max;
        }
        grid->count += is_valid && run_sizes_derive(&grid->sizes, point);
    }
}

static Checked random_size(Grid *grid, Random *random, int depth) {
    Checked result;
    int kind = random_between(random, 0, depth ? 6 : 1), index = random_between(random, 0, 2);
    if (kind < 2) {
        result.size = kind ? run_size_value(&grid->sizes, index) : fixed_size(index * 3 - 2);
        for (int p = 0; p < grid->count; p++)
            result.values[p] = kind ? grid->points[p][index] : result.size.value;
        return result;
    }
    Checked a = random_size(grid, random, depth - 1), b = random_size(grid, random, depth - 1);
    if (kind == 6 && !size_floor_divide(a.size, index + 1, &result.size))
        return a;
    if (kind < 6)
        result.size = (kind < 4 ? size_add : kind == 4 ? size_sub : size_mul)(a.size, b.size);
    for (int p = 0; p < grid->count; p++) {
        int64_t x = a.values[p], y = b.values[p], floor = (x + 6000000) / (index + 1);
        result.values[p] = kind < 4    ? x + y
                           : kind == 4 ? x - y
                           : kind == 5 ? x * y
                                       : floor - 6000000 / (index + 1);
    }
    return result;
}

Test(size, formulas_hold_at_every_value) {
    Random random = {1};
    int ordered = 0;
    for (int trial = 0; trial < 600; trial++) {
        Arena *arena = arena_new();
        Grid *grid = NEW(arena, Grid);
        grid->sizes.arena = arena;
        fill_grid(grid, &random);
        Checked a = random_size(grid, &random, 2), b = random_size(grid, &random, 2);
        const char *text = size_spelling(arena, a.size);
        bool at_most = size_at_most(a.size, b.size);
        ordered += at_most && a.size.varies && b.size.varies;
        for (int p = 0; p < grid->count; p++) {
            int64_t value = size_at(a.size, grid->points[p]);
            cr_assert_eq(value, a.values[p], "%s", text);
            cr_assert(value >= least_size(a.size) && value <= a.size.value, "%s", text);
            cr_assert(!value || value % size_grain(a.size) == 0, "%s", text);
            cr_assert(!at_most || value <= b.values[p], "%s", text);
        }
        Size quotient, product = size_mul(a.size, b.size);
        cr_assert(same_size(size_sub(size_add(b.size, a.size), b.size), a.size), "%s", text);
        if (b.size.varies && product.value < INT64_MAX)
            cr_assert(size_divide(product, b.size, &quotient) && same_size(quotient, a.size));
        arena_free(arena);
    }
    cr_assert_gt(ordered, 20);
}

Test(size, a_derived_size_bounds_its_multiples) {
    RunSizes sizes = {.arena = arena_new()};
    Size tokens = run_size_add(&sizes, (RunSize){"T", 128, 1, .min = 1});
    Size past = run_size_add(&sizes, (RunSize){"past", 127, 1, .min = 0});
    Size batch = run_size_add(&sizes, (RunSize){"B", 4, 1, .min = 1});
    Size both =
        run_size_add(&sizes, (RunSize){"L", 128, 1, 1, .is = size_add(past, tokens).varies});
    cr_expect_eq(both.value, 128);
    cr_expect_eq(size_mul(batch, both).value, 512);
    cr_expect(size_at_most(tokens, size_sub(fixed_size(128), past)));
    cr_expect_str_eq(size_spelling(sizes.arena, size_sub(fixed_size(128), both)), "128 - T - past");
    arena_free(sizes.arena);
}
