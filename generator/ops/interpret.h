// Runs one call on arrays, by whichever means its op has.
#pragma once

#include "ops/kernel.h"

void interpret(Work *work);
