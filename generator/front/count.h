// Sizes up the expansion without doing it, so that a plan past a limit is refused at once.
#pragma once

#include "front/module.h"

// Also refuses modules that call themselves.
bool count_expansion(Constants constants, const Modules *modules);
