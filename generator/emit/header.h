// NAME.h: what model code sees.
#pragma once

#include "emit/symbols.h"

// Returns the stamp that it gave the header, which the tables check.
const char *header_write(Text *out, const Symbols *symbols);
