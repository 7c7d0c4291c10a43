// Sums of products, as einsum writes them: every matrix product is one.
#pragma once

#include "ops/infer.h"

// Builds the rule of `equation` on the inputs other than `addend`, which (unless it is -1) is
// broadcast and added to the result. With `broadcasts`, a size of 1 matches any other, as it always
// does within `...`.
bool infer_contraction(Inference *in, const char *equation, int addend, bool broadcasts);

// Scales the product by the argument `alpha` and the addend by `beta`, where the op has them.
void contract(Work *work);

bool differentiate_contraction(Builder *builder, const Op *op, Tensor *grad, int input,
                               Value *result);
