// The frameworks that `--target` takes.
#pragma once

#include "ir/framework.h"

// `c` is the runtime, and gives NULL. False after an error.
bool framework_find(Diag *diag, const char *name, const Framework **framework);
