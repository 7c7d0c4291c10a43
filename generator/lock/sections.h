// Reads the lock's tensors, aliases and moves, once its mesh is known.
#pragma once

#include "lock/fields.h"

void sections_read(LockReader *reader, const Node *root);
