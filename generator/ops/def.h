// An op as data: an entry of a file in lib/, as tablegen.c compiles it. docs/ops.md has the format.
#pragma once

#include "ops/domain.h"
#include "ops/ops.h"

typedef struct Inference Inference;
typedef struct KernelContext KernelContext;
struct Signature;

// `if not mode is reflect`, inside `outer`. With no name, it is `for each other rank`.
typedef struct Guard {
    const struct Guard *outer;
    bool negated;
    const char *name, *word; // an empty word: it tests whether the value is given and not zero
} Guard;

typedef struct ScriptLine {
    const char *text; // a statement of the plan language
    int line;
    const Guard *guard;
} ScriptLine;

typedef struct Script {
    const ScriptLine *at;
    size_t count;
} Script;

// An entry of an op's `techniques`. See Technique, in ir/rule.h.
typedef struct TechniqueDef {
    const char *name;
    const char *splits; // an operand, and a number or the name of a value that gives its dimensions
    const char *ties;   // likewise, one that is cut alike
    const char *least;  // the name of a value
    const char *unless; // the name of a value that rules it out
    bool ordered, lean;
    sg_reduction partial;
    Script steps; // makes `result` from each rank's shards
} TechniqueDef;

struct OpDef {
    const char *name;
    const char *file; // NULL for a custom op
    int line;
    bool has_overload; // the next entry is tried if the arguments do not fit this one
    const char *signature;
    struct {
        const char *const *at;
        size_t count;
    } aliases, examples; // an example is a list of arguments: the docs print it, the tests run it
    const char *note;    // for the docs, where PyTorch's do not tell

    // Makes `result` from other ops. A single op on the same inputs lends this one its rule, kernel
    // and gradient. Where it leaves `result` unset, the fields below apply.
    Script as;

    // Shapes and sharding. `rule` is a whole rule or, beside `infer`, only clauses to add.
    bool (*infer)(Inference *in);
    const char *rule;
    int variant;   // tells apart the ops that share an `infer` or a `kernel`
    Domain domain; // of its first input

    // Fills in arguments, which go by parameter, from how the op's inputs were made.
    void (*annotate)(const Builder *builder, const struct Signature *signature, Value *values);

    struct {
        const TechniqueDef *at;
        size_t count;
    } techniques;

    bool strided; // an engine only changes its strides, at no cost

    // What it computes, as one of these.
    Script decomposition; // makes `result` from one rank's shards
    double (*unary)(double x);
    double (*formula)(const double *x); // of its arguments in order, element by element
    void (*kernel)(KernelContext *ctx);
    bool knows_complex; // its kernel reads and writes imaginary parts; planes.h has the others

    // Its gradient, as one of these. With none, the backward pass differentiates `decomposition`.
    Script gradient; // makes `d_NAME` from `grad`, for each argument that has a gradient
    bool (*differentiate)(Builder *builder, const Op *op, Tensor *grad, int input, Value *result);
    bool no_gradient;
};

// The ops of one file.
typedef struct OpFamily {
    const char *title;
    const OpDef *at;
    size_t count;
} OpFamily;

typedef struct OpName {
    const char *name;
    const OpDef *def;
} OpName;

extern const OpFamily *const op_families[]; // ends with NULL
extern const OpName op_names[];             // with the aliases, sorted
extern const size_t op_name_count;

// An argument, or a value that `infer` derived from them. A tensor here only stands for its type.
typedef struct NamedValue {
    const char *name;
    Value value;
    int first_input; // the port of its first tensor; -1 when it gives the op no input
    bool is_operand; // a number that stands where a tensor could
} NamedValue;

// An op with its arguments bound and its rule inferred. Calls of two names share one where the `as`
// of the first comes to the second, as `view` does to `reshape`.
typedef struct BoundCall {
    const OpDef *def;
    const Rule *rule;
    VEC(NamedValue) values; // by parameter, then those that `infer` defined
    bool returns_list;
    Domain *domains;             // by input
    unsigned carried;            // the leading inputs whose elements alone make up the results
    const struct Planes *planes; // how its real kernel serves complex operands, if it has any
    const void *detail;          // whatever `infer` leaves for the kernel
    const struct Body *body;     // of a custom op
} BoundCall;
