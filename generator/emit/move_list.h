// The header's list of a plan's moves.
#pragma once

#include "base/text.h"
#include "emit/symbols.h"

// All that the header says of a move, but its name. Compare them as bytes.
typedef struct MoveTraits {
    int64_t kind, axes, ranks, reduction, dtype, before, after;
} MoveTraits;

MoveTraits move_traits(const Move *move, int64_t ranks, sg_dtype dtype);

// Appends `#define NAME_MOVES(X)`, with a row for each set of moves that differ only in the numbers
// in their names. The rows are sorted, so that they do not follow the schedule.
void move_list_write(Text *out, const Symbols *symbols);
