// What a size with `per` asks of the strategies and the moves along its axes.
#pragma once

#include "shard/factor_graph.h"
#include "shard/route.h"

// Gives the vertices their `duties`, and the hyperedges their `unalike` and `own_terms`.
void find_own_rows(Strategies *strategies, FactorGraph *factor_graph);

// The axes along which a strategy would use one rank's size for another's rows.
AxisSet mixed_axes(const Vertex *vertex, const Strategy *strategy);

// The axes of the sizes with `per` that a call's arguments follow.
AxisSet axes_of_arguments(const RunSizes *sizes, const Call *call);

// The axes along which a move brings together what different ranks hold.
static inline AxisSet move_joins(const Move *move) {
    return move->axes | (move->to->partial & (AxisSet)~move->from->partial);
}

// Those of them along which it needs a shape that the ranks may not share.
AxisSet move_barred_axes(const Move *move);
