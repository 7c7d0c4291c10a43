// An op's parameters, and the binding of a call's arguments to them.
#pragma once

#include "ops/def.h"

typedef enum ParamType {
    PARAM_TENSOR,
    PARAM_FLOAT,   // a floating-point tensor
    PARAM_INDEX,   // an integer tensor
    PARAM_MASK,    // a bool tensor
    PARAM_OPERAND, // a tensor, or a number that may follow a run-time size
    PARAM_TENSORS,
    PARAM_INDICES, // integer tensors and Nones
    PARAM_LIKE,    // a tensor that lends only its shape and type
    PARAM_INT,
    PARAM_INTS,
    PARAM_SIZE, // an integer that may follow a run-time size
    PARAM_SIZES,
    PARAM_NUMBER,
    PARAM_NUMBERS,
    PARAM_EXTENT, // a number that may follow a run-time size
    PARAM_BOOL,
    PARAM_BAND, // diagonals that bear on the sharding alone, and so reach no kernel
    PARAM_HINT, // a bool that bears on the cost alone, and so reaches no kernel
    PARAM_DTYPE,
    PARAM_STRING,
    PARAM_NONE,   // an argument of PyTorch's that has no meaning in a plan
    PARAM_CHOICE, // one of a few strings
} ParamType;

typedef struct Param {
    const char *name;
    const char *spellings; // its names, with `|` between
    ParamType type;
    const char *choices; // with `|` between
    bool has_default;
    Value default_value;
} Param;

typedef struct Signature {
    VEC(Param) params;
    size_t positional_count;
    const OpDef *fallback; // the next overload; while there is one, a misfit need not be reported
} Signature;

// `input, dim: int = -1, *, dtype: dtype = None`
bool signature_parse(Builder *builder, const char *text, Signature *signature);

// Gives each parameter its value, checked and in one form: a list where the type is one, an integer
// for a whole number. `values` starts zeroed.
bool signature_bind(Builder *builder, const Signature *signature, const char *op_name,
                    const Argument *args, size_t arg_count, Source source, Value *values);

// True when the parameter's tensors are inputs of the op.
static inline bool param_is_input(const Param *param) {
    return param->type < PARAM_LIKE;
}
