// Run-time sizes, and the numbers that follow from them.
#ifndef SHARDGEN_SIZE_H
#define SHARDGEN_SIZE_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SG_MAX_DEGREE = 8 };

// `factor` times the first `degree` of `sizes`, which are indices in `sg_plan.sizes`.
typedef struct sg_term {
    int64_t factor;
    int degree;
    int sizes[SG_MAX_DEGREE];
} sg_term;

// A sum of terms over `divisor`. It is whole, and within 64 bits, at any sizes that can be bound.
typedef struct sg_formula {
    const char *text; // "B * T - B"
    const sg_term *terms;
    int term_count;
    int64_t divisor;
    int64_t grain; // divides all its values
} sg_formula;

// A size that model code binds before a run: a multiple of `multiple_of`, from `min` to `max`.
typedef struct sg_size {
    const char *name;
    int64_t max, multiple_of, min;

    // A derived size is never bound. It `is` this, which a run needs to be from `min` to `max`.
    const sg_formula *is;

    unsigned per; // a bit for each mesh axis along which ranks may bind different values
} sg_size;

// `sizes` has the value of each run-time size.
int64_t sg_formula_value(const sg_formula *formula, const int64_t *sizes);

bool sg_formula_uses(const sg_formula *formula, int size);

// If just one of the formula's sizes is unknown, which `sizes` shows by -1, sets it so that the
// formula comes to `value`, and returns its index. Otherwise, or if no whole number does, -1.
int sg_formula_solve(const sg_formula *formula, int64_t value, int64_t *sizes);

static inline bool sg_size_admits(const sg_size *size, int64_t value) {
    return value >= size->min && value <= size->max && value % size->multiple_of == 0;
}

#ifdef __cplusplus
}
#endif
#endif
