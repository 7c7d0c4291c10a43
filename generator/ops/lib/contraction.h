// Sums of products, as einsum writes them: every matrix product is one.
#pragma once

#include "ops/infer.h"

// A label is a letter, or a dimension of `...` counted from its end.
extern const char label_letters[];
enum { LETTER_COUNT = 52, LABEL_COUNT = LETTER_COUNT + SG_MAX_DIMS };
enum { BROADCAST = -1, MOST_OPERANDS = 16 };

typedef struct Labels {
    int port, count;
    int at[SG_MAX_DIMS];
} Labels;

// The `detail` of a call.
typedef struct Contraction {
    VEC(Labels) operands;
    Labels result;
    int addend;
} Contraction;

static inline uint64_t label_set(const Labels *labels) {
    uint64_t set = 0;
    for (int d = 0; d < labels->count; d++)
        set |= labels->at[d] == BROADCAST ? 0 : (uint64_t)1 << labels->at[d];
    return set;
}

// Builds the rule of `equation` on the inputs other than `addend`, which (unless it is -1) is
// broadcast and added to the result. With `broadcasts`, a size of 1 matches any other, as it always
// does within `...`.
bool infer_contraction(Inference *in, const char *equation, int addend, bool broadcasts);

// Scales the product by the argument `alpha` and the addend by `beta`, where the op has them.
void contract(KernelContext *ctx);

bool differentiate_contraction(Builder *builder, const Op *op, Tensor *grad, int input,
                               Value *result);
