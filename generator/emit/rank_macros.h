// The macros that take a rank: its coordinates, and the size and offset of each shard that it
// holds.
#pragma once

#include "base/text.h"
#include "emit/symbols.h"

// Start from the first two members.
typedef struct RankMacros {
    const Symbols *symbols;
    Text helpers; // the macros that several others use
    Map helpers_by_body, formulas;
} RankMacros;

void coords_write(Text *out, const Symbols *symbols);

// Appends NAME_LOCAL_SIZE_0(rank, i) and NAME_LOCAL_OFFSET_0(rank, i), and so on for each
// dimension.
void rank_macros_write(Text *out, RankMacros *macros, const Family *family);
