// What a reference kernel works on. Every element is a double, whatever its type.
#pragma once

#include "base/numbers.h"
#include "ops/values.h"

#include <math.h>

// One rank's shard.
typedef struct Array {
    double *at;
    double *imaginary; // NULL unless it is complex; `at` then has the real parts
    sg_dtype dtype;
    int dim_count;
    int64_t numel;
    int64_t dims[SG_MAX_DIMS];

    // A kernel learns where its shard lies only when the step's adjustments say that it must.
    int64_t global_dims[SG_MAX_DIMS];
    const int64_t *positions[SG_MAX_DIMS]; // in increasing order; NULL: the whole dimension
} Array;

struct KernelContext {
    Arena *arena;
    struct Interpreter *interpreter;
    const BoundCall *bound;
    const Array *in;
    Array *out; // zeroed
    int input_count;
    int stage, stage_count;
    unsigned adjustments;
    uint64_t seed;
    const int64_t *sizes; // the value of each run-time size

    // Inside a custom op, tensors keep their global shapes, and NaN stands for the elements that
    // the rank does not hold. It spreads through arithmetic, and reductions skip it.
    bool has_gaps;
    bool has_no_terms; // the rank holds nothing of a reduced dimension: such a sum is 0, and no gap

    const char *error;
};

typedef struct Cursor {
    int64_t flat, index[SG_MAX_DIMS];
} Cursor;

static inline void cursor_advance(Cursor *cursor, const Array *array) {
    cursor->flat++;
    for (int d = array->dim_count; d-- && ++cursor->index[d] == array->dims[d];)
        cursor->index[d] = 0;
}

#define EACH_ELEMENT(cursor, array)                                                                \
    for (Cursor cursor = {0}; (cursor).flat < (array)->numel; cursor_advance(&(cursor), array))

static inline double *element_at(const Array *array, const int64_t *index) {
    int64_t offset = 0;
    for (int d = 0; d < array->dim_count; d++)
        offset = offset * array->dims[d] + index[d];
    return &array->at[offset];
}

// The element that broadcasting puts at an index of `dim_count` numbers.
static inline double *broadcast_at(const Array *array, const int64_t *index, int dim_count) {
    int64_t offset = 0;
    index += dim_count - array->dim_count;
    for (int d = 0; d < array->dim_count; d++)
        offset = offset * array->dims[d] + (array->dims[d] == 1 ? 0 : index[d]);
    return &array->at[offset];
}

static inline int64_t global_position(const Array *array, int dim, int64_t local) {
    return array->positions[dim] ? array->positions[dim][local] : local;
}

// -1 when the shard does not hold it.
int64_t local_position(const Array *array, int dim, int64_t global);

// The runs of elements along one dimension. Element `i` of a lane is at `lane_start + i * stride`.
typedef struct Lanes {
    int64_t count, length, stride;
} Lanes;

Lanes lanes_of(const Array *array, int dim);

static inline int64_t lane_start(Lanes lanes, int64_t lane) {
    return lane / lanes.stride * lanes.length * lanes.stride + lane % lanes.stride;
}

static inline bool is_gap(const KernelContext *ctx, double x) {
    return ctx->has_gaps && isnan(x);
}

// Adds a term to a sum. Among gaps, start the sums with `start_sums`: one with no term is a gap.
static inline void accumulate(const KernelContext *ctx, double *sum, double term) {
    if (!is_gap(ctx, term))
        *sum = is_gap(ctx, *sum) ? term : *sum + term;
}

void start_sums(const KernelContext *ctx, Array *sums);

Array array_new(Arena *arena, sg_dtype dtype, int dim_count, const int64_t *dims);
void array_fill(Array *array, double value);
double reduction_identity(sg_reduction reduction);
double combine(sg_reduction reduction, double so_far, double x);

// Rounds as a store into the array's type would, but for floating-point types, which stay wide.
void array_narrow(Array *array);

// The nearest 64-bit integer toward zero; 0 for NaN.
int64_t whole_number(double x);

// NULL unless the argument is an input.
const Array *input_named(const KernelContext *ctx, const char *name);

// The number of elements that a mean of this op divides by: over the factors that ask for a count.
double counted_elements(const KernelContext *ctx);

// Kernels that several families share.
void kernel_copy(KernelContext *ctx);
void kernel_broadcast(KernelContext *ctx);
