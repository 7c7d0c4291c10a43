// Runs one call on arrays, by whichever means its op has.
#pragma once

#include "ops/kernel.h"
#include "ops/reference.h"

void interpret(KernelContext *ctx);
