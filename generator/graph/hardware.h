// The `hardware` section.
#pragma once

#include "graph/constant.h"

bool hardware_read(Constants constants, const Node *section);
