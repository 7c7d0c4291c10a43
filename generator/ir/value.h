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
            const Formula *varies; // as in a Size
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

static inline Value int_value(int64_t integer) {
    return (Value){.kind = VALUE_INT, .integer = integer};
}

static inline Value real_value(double real) {
    return (Value){.kind = VALUE_REAL, .real = real};
}

static inline Value size_value(Size size) {
    return (Value){.kind = VALUE_INT, .integer = size.value, .varies = size.varies};
}

// Of an integer.
static inline Size value_size(Value value) {
    return (Size){value.integer, value.varies};
}

static inline const Formula *value_varies(Value value) {
    return value.kind == VALUE_INT ? value.varies : NULL;
}

// Appends bytes that are the same just for equal values, and for tensors of one type and shape.
void value_add_key(Text *key, const Value *value);
