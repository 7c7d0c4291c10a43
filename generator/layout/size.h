// Whole numbers that may follow run-time sizes, such as `B * (T - 1)`, and their arithmetic.
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "shardgen/size.h"

typedef struct Formula Formula;

// A size that model code binds before each run, or one that is derived from those.
typedef struct RunSize {
    const char *name;
    int64_t max, multiple_of, min;
    const Formula *is; // of a derived size: no run takes this outside `min` and `max`
    int64_t usual;     // that times are estimated at; 0: its `max`
    unsigned per;      // the mesh axes along which ranks may bind different values
    int index;         // among the plan's run-time sizes
} RunSize;

// A plan's run-time sizes, and every formula in them. Start from `{.arena = arena}`.
typedef struct RunSizes {
    RunSize **at;
    size_t count, capacity;
    Arena *arena;
    Map formulas;
    Formula *last;
    VEC(const RunSize *) derived;
} RunSizes;

// A polynomial that is not constant. Equal ones are the same pointer.
struct Formula {
    sg_formula table;
    RunSizes *sizes;
    int64_t least, largest;
    Formula *before; // the one made before it
};

// `value` is the number or, if it `varies`, the largest that it can be. So the two change only
// together, through the functions below.
typedef struct Size {
    int64_t value;
    const Formula *varies;
} Size;

enum { MOST_TERMS = 32, MOST_DERIVED_SIZES = 16 };

// Adds a run-time size, and gives it its index. A derived one narrows the bounds of formulas, so
// Sizes from before need `size_of_formula`.
Size run_size_add(RunSizes *sizes, RunSize size);

// The run-time size with this index.
Size run_size_value(RunSizes *sizes, int index);

// Sets the derived sizes among `values`. Returns whether all lie within their bounds.
bool run_sizes_derive(const RunSizes *sizes, int64_t *values);

static inline Size size_of_formula(const Formula *formula) {
    return (Size){formula->largest, formula};
}

static inline Size fixed_size(int64_t value) {
    return (Size){value, NULL};
}

static inline bool same_size(Size a, Size b) {
    return a.value == b.value && a.varies == b.varies;
}

static inline bool is_one(Size size) {
    return same_size(size, fixed_size(1));
}

static inline int64_t least_size(Size size) {
    return size.varies ? size.varies->least : size.value;
}

// A number that divides it at all run-time sizes.
static inline int64_t size_grain(Size size) {
    return size.varies ? size.varies->table.grain : size.value;
}

// `sizes` has the value of each run-time size.
static inline int64_t size_at(Size size, const int64_t *sizes) {
    return size.varies ? sg_formula_value(&size.varies->table, sizes) : size.value;
}

// Its value at the `usual` sizes; its largest, if it follows no size that has one.
int64_t size_usual(Size size);

// The mesh axes along which it may differ between ranks.
unsigned formula_own_axes(const RunSizes *sizes, const sg_formula *formula);

// These give a fixed INT64_MAX, and keep it, past 64 bits, MOST_TERMS or SG_MAX_DEGREE sizes.
Size size_add(Size a, Size b);
Size size_sub(Size a, Size b);
Size size_mul(Size a, Size b);

// False unless `b` divides `a` at all run-time sizes.
bool size_divide(Size a, Size b, Size *quotient);

// Rounds down. False unless the remainder is the same at all run-time sizes. `b` is positive.
bool size_floor_divide(Size a, int64_t b, Size *quotient);

// Whether a <= b at all run-time sizes.
bool size_at_most(Size a, Size b);

// `48`, `2 * T + past`
const char *size_spelling(Arena *arena, Size size);
