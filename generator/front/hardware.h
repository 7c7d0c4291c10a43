// The `hardware` section.
#pragma once

#include "front/constant.h"

bool hardware_read(Constants constants, const Node *section);
