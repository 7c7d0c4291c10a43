// The `recompute` key: which tensors are dropped after the forward pass, and computed again.
#pragma once

#include "front/names.h"
#include "ir/job.h"

bool recompute_apply(Job *job, const Names *names, const Node *node);
