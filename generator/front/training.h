// The keys `microbatches` and `backward`: how often a step runs the graph, and for which gradients.
#pragma once

#include "front/constant.h"
#include "front/names.h"

bool microbatches_apply(Constants dims, const Node *node);

// Adds the backward pass, if `node` asks for one.
bool training_apply(Constants dims, Builder *builder, const Names *names, const Node *node);
