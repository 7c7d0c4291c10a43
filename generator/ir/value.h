// What an expression of the plan language gives.
#pragma once

#include "base/text.h"
#include "layout/shape.h"

typedef struct Tensor Tensor;

typedef enum ValueKind {
    VALUE_NONE,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_REAL,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_TENSOR,
} ValueKind;

typedef struct Value {
    ValueKind kind;
    union {
        struct {
            int64_t integer;       // a bool too
            const RunSize *varies; // as in a Shape
        };
        double real;
        const char *string;
        struct {
            const struct Value *at;
            size_t count;
        } list;
        Tensor *tensor;
    };
} Value;

// Appends bytes that are the same just for equal values, and for tensors of one type and shape.
void value_add_key(Text *key, const Value *value);
