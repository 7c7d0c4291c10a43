// NAME.c: the tables, one row a line.
#pragma once

#include "emit/c/symbols.h"

// `stamp` is the header's.
void source_write(Text *out, const Symbols *symbols, const char *stamp);
