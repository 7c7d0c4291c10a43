// Writes NAME.lock: the plan for review, with alike layers folded.
#pragma once

#include "emit/symbols.h"

void lock_write(Text *out, const Plan *plan, const Symbols *symbols);
