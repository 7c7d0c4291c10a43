// An op as data. docs/ops.md describes the little languages that its fields are written in.
#pragma once

#include "ops/ops.h"
#include "ops/reference.h"

typedef struct Inference Inference;
typedef struct Work Work;

struct OpDef {
    // Entries that follow one another under one name are overloads, tried in order.
    const char *name;
    const char *aliases; // other names, with spaces between
    const char *signature;
    const char
        *examples;    // argument lists with `|` between: the docs print them and the tests run them
    const char *note; // for the docs, where PyTorch's do not tell

    // Statements that make `result` from other ops. A single op on the same inputs lends this one
    // its rule, meaning and gradient. Where they leave `result` unset, the fields below apply.
    const char *as;

    // Shapes and sharding. `rule` is a whole rule or, beside `infer`, only clauses to add.
    bool (*infer)(Inference *in);
    const char *rule;
    int variant;   // tells apart the ops that share an `infer` or a `kernel`
    Domain domain; // of its first input

    // What it computes, as one of these.
    const char *meaning; // statements that make `result` from one rank's shards
    double (*unary)(double x);
    double (*formula)(const double *x); // of its arguments in order, element by element
    void (*kernel)(Work *work);

    // Statements that make `d_NAME` from `grad`, for each argument that has a gradient. With
    // neither these nor `differentiate`, the backward pass differentiates `meaning`.
    const char *gradient;
    bool (*differentiate)(Builder *builder, const Op *op, Tensor *grad, int input, Value *result);
};

#define NO_GRADIENT ""
// A `count` that follows a run-time size is no number that a plan can hold, but it can be computed.
#define COUNT_IF_VARYING "if count_varies: count = sum(ones_like(input, dtype='i64'), dims, true);"
#define POSITIVE                                                                                   \
    { .bounded = true, .low = 0.25, .high = 2 }
#define WITHIN(from, to)                                                                           \
    { .bounded = true, .low = (from), .high = (to) }

// The ops of one file under lib/.
typedef struct OpFamily {
    const char *title;
    const OpDef *at;
    size_t count;
} OpFamily;

#define FAMILY(name, heading, table) const OpFamily name##_ops = {heading, table, COUNT_OF(table)}

// Ends with NULL.
extern const OpFamily *const op_families[];

// An argument, or a value that `infer` derived from them. A tensor here only stands for its type.
typedef struct Named {
    const char *name;
    Value value;
    int first_input; // the port of its first tensor; -1 when it gives the op no input
    bool is_operand; // a number that stands where a tensor could
} Named;

// A Call, with what only the op library needs.
typedef struct Bound {
    Call call;
    VEC(Named) values;
    bool returns_list;
    const struct Bound *same_as; // the call that its `as` came to
    Domain *domains;             // by input
    unsigned carried;            // the leading inputs whose elements alone make up the results
    const void *detail;          // whatever `infer` leaves for the kernel
    const struct Body *body;     // of a custom op
} Bound;

// The call that does the work of `call`.
static inline const Bound *bound_of(const Call *call) {
    const Bound *bound = (const Bound *)call;
    return bound->same_as ? bound->same_as : bound;
}
