// The `checkpoint` section: the names that parameters have in a checkpoint.
#pragma once

#include "front/names.h"

bool checkpoint_apply(const Names *names, const Node *section);
