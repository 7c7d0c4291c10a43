// Finds where sharding loses much more to the plan's element types than the unsharded run does.
#pragma once

#include "verify/ranks.h"

// For records that agree with the unsharded run. Appends the first such tensor to `report`.
bool precision_holds(const Trial *trial, const Records *records, Text *report);
