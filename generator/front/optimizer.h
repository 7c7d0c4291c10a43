// The `optimizer` key: the update of each parameter, as ops of the graph with state of their own.
#pragma once

#include "front/instance.h"

#define GRAD_NORM "optimizer.grad_norm"

// The pins must be settled, since the state is laid out after them. `top` is the plan's instance.
bool optimizer_apply(Instance *top, const Node *node);
