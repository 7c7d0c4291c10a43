// `--target jax`. XLA partitions the model, and the generated module steers it, with sharding
// constraints on the tensors that have names: see templates/jax.py.in.
#pragma once

#include "ir/framework.h"
#include "schedule/plan.h"

extern const Framework framework_jax;

bool jax_write_module(Text *out, const Plan *plan, Diag *diag);
