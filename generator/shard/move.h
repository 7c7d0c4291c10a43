// Single moves: whether one applies, which ranks take part, and what it costs.
#pragma once

#include "shard/route.h"

typedef struct Mover {
    Layouts *layouts;
    const Hardware *hardware; // NULL: only bytes count
    int64_t element_bytes;
    int64_t work; // for counting an uneven exchange: see layout_traffic
} Mover;

// Between two layouts that are partial alike: a slice, a named collective where that moves no
// more than is lacking, or else an exchange.
Move move_between(const Mover *mover, const Layout *from, const Layout *to);

// The move, among all the ranks along `axes`, each of which gets `bytes`.
Move move_along(const Mover *mover, Move move, AxisSet axes, int64_t bytes);

// Reduces what is partial in `from` and not in `to`: an all-reduce if the shards stay the same,
// else a reduce-scatter, which the caller has checked to apply.
Move move_reducing(const Mover *mover, const Layout *from, const Layout *to);

// Of a collective. One that `joins` a bucket has no latency of its own.
double move_seconds(const Hardware *hardware, const Move *move, bool joins);
