// Complex operands for kernels that know only real numbers.
#pragma once

#include "ops/infer.h"
#include "ops/kernel.h"

// Given a finished rule, it sets the call's `planes` if it needs them, or refuses complex operands.
bool planes_find(Inference *in);

// Runs such a call. `run` gets real arrays.
void planes_run(KernelContext *ctx, void (*run)(KernelContext *ctx));
