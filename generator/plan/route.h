// The moves that take a tensor from one layout to another.
#pragma once

#include "graph/graph.h"

typedef enum MoveKind {
    // Local. Every rank's new shard lies within its old one; what is partial stays so.
    MOVE_SLICE,
    // Local. Axes that were replicated or split become partial, or `sum` and `avg` are rescaled.
    MOVE_FILL,
    // The old shards of a group are disjoint and make up the new one, which all of it shares.
    MOVE_ALL_GATHER,
    // A group holds partial values of one shard, and its new shards are disjoint and make it up.
    MOVE_REDUCE_SCATTER,
    MOVE_ALL_REDUCE,
    // A group's old shards are disjoint, so are its new ones, and both cover the same elements.
    MOVE_ALL_TO_ALL,
    // Point to point, between any two layouts that are partial alike. `group` only says which axes
    // the data must cross.
    MOVE_EXCHANGE,
} MoveKind;

typedef struct Move {
    MoveKind kind;
    const Layout *from, *to;
    sg_group group;
    AxisSet axes; // that the group spans
    int64_t bytes;
    double seconds;
} Move;

enum { LONGEST_ROUTE = 7 };

typedef struct Route {
    Move at[LONGEST_ROUTE];
    size_t count;
    int64_t bytes;
    double seconds;
    AxisSet axes;
} Route;

// The quickest route on `hardware`; without one, that of fewest bytes, then fewest steps.
void route_find(Layouts *layouts, const Hardware *hardware, sg_dtype dtype, const Layout *from,
                const Layout *to, Route *route);

// The same, quickly: an uneven exchange among many ranks is charged its whole shard, not counted.
void route_estimate(Layouts *layouts, const Hardware *hardware, sg_dtype dtype, const Layout *from,
                    const Layout *to, Route *route);

const char *move_kind_name(MoveKind kind);

static inline bool move_is_local(MoveKind kind) {
    return kind == MOVE_SLICE || kind == MOVE_FILL;
}
