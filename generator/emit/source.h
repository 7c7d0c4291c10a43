// NAME.c: the tables, one row a line.
#pragma once

#include "emit/symbols.h"

// `stamp` is the header's.
Text source_compose(Arena *arena, const Symbols *symbols, const char *stamp);
