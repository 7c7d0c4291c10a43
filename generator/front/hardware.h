// The `hardware` section.
#pragma once

#include "front/constant.h"

// After the mesh and its `ranks`. `trains` if the plan has a backward pass.
bool hardware_read(Constants constants, const Node *section, bool trains);
