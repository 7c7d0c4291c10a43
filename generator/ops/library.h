// What a Library remembers: the texts that it has parsed, and the calls that it has worked out.
#pragma once

#include "ops/signature.h"

struct Library {
    Arena *arena;
    Map by_name, signatures, scripts, calls, gradients;
    Text key;  // scratch space for the key of a call
    int depth; // of the `as` statements that are running

    // The operands are one rank's shards, in a call that has been checked already: a dimension may
    // be empty where PyTorch wants elements, and bools count as numbers.
    bool on_shards;
    int ways; // in the script of a technique: into how many shards it splits
};

// NULL after an error.
const Signature *library_signature(Builder *builder, const OpDef *def);

// NULL after the last.
static inline const OpDef *next_overload(const OpDef *def) {
    return def->has_overload ? def + 1 : NULL;
}

// Adds a line of a built-in op's file to the latest error. Returns false.
bool note_definition(Diag *diag, const OpDef *def, int line);

// Fails unless that many more ops are within the limit.
bool check_room(Builder *builder, size_t ops, Source source);

// Appends an op whose call is known.
Op *append_op(Builder *builder, const Call *call, Tensor *const *inputs, Source source);

// Applies a built-in op to positional arguments.
bool apply_named(Builder *builder, const char *name, const Value *values, size_t count,
                 Value *result);

#define APPLY(builder, result, name, ...)                                                          \
    apply_named(builder, name, (Value[]){__VA_ARGS__}, COUNT_OF(((Value[]){__VA_ARGS__})), result)
