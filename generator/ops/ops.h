// The op library, as graph builders see it.
#pragma once

#include "base/nearest.h"
#include "ir/graph.h"

typedef struct Library Library;
typedef struct OpDef OpDef;

// Where new ops go.
typedef struct Builder {
    Graph *graph;
    Diag *diag;
    Library *library;
    sg_dtype default_dtype;
    Phase phase;
    bool keeps_operands; // a framework runs the ops, on just the tensors that they are given
} Builder;

typedef struct Argument {
    const char *keyword; // NULL: positional
    Value value;
    Source source;
} Argument;

Library *library_new(Arena *arena);

// NULL for an unknown name. A `torch.` or `F.` prefix is ignored.
const OpDef *op_find(Library *library, const char *name);
void op_offer_names(Nearest *nearest);

// Binds and checks the arguments, and appends the op, or those that it is made of. The result is a
// tensor or a list of them, without names if they are new; a query such as `size` gives numbers.
bool op_apply(Builder *builder, const OpDef *def, const Argument *args, size_t arg_count,
              Source source, Value *result);

// A module with a `rule`, for one set of dims.
typedef struct CustomOp {
    const char *name;
    const char *rule;
    Source rule_source;
    Strings operands; // its inputs, then its params
    size_t result_count;
    const struct Expr
        *flops; // NULL: those of its `ops`, or else of the product that its rule spells

    // The dims that its kernel gets as arguments. `expand` adds those that the ops read.
    const Strings *numbers;

    // Both get `context`. `find_dim` gives the dims that the rule's clauses may name.
    void *context;
    bool (*find_dim)(void *context, const char *name, Value *value);

    // Appends the ops that it means to any builder's graph, leaving their tensors without names.
    // NULL when it has no `ops`.
    bool (*expand)(void *context, Builder *builder, Tensor *const *operands, Tensor **results);
} CustomOp;

// NULL after an error in the rule. Apply it to its operands, by position.
const OpDef *op_define(Builder *builder, const CustomOp *custom);

// By shardgen's names or PyTorch's.
bool dtype_from_name(const char *name, sg_dtype *dtype);
