// The `backward` key: which gradients a plan asks for.
#pragma once

#include "front/constant.h"
#include "front/names.h"

// Adds the backward pass, if `node` asks for one.
bool training_apply(Constants dims, Builder *builder, const Names *names, const Node *node);
