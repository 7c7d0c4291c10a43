// The `checkpoint` section: the names that parameters have in a checkpoint.
#pragma once

#include "graph/names.h"

bool checkpoint_apply(const Names *names, const Node *section);
