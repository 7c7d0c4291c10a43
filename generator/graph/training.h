// The `backward` key: which gradients a plan asks for.
#pragma once

#include "graph/constant.h"
#include "graph/names.h"

// Adds the backward pass, if `node` asks for one.
bool training_apply(Builder *builder, const Scope *dims, const Names *names, const Node *node);
