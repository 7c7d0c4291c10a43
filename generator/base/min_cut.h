// The cheapest way to part two nodes of a directed graph.
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

enum { CUT_SOURCE, CUT_SINK, CUT_FIRST_NODE };

// More than all finite capacities together.
#define UNCUTTABLE (INT64_MAX / 2)

typedef struct Arc {
    int to, next;  // `next` is the one before it from the same node, or -1
    int64_t spare; // of its capacity
} Arc;

typedef struct Network {
    Arena *arena;
    int node_count, *last_arcs;
    VEC(Arc) arcs; // each is followed by its reverse
} Network;

Network network_new(Arena *arena, int node_count);
void network_add(Network *network, int from, int to, int64_t capacity);

// By node: whether it is on the source's side. Of equal cuts, it takes the one nearest the source.
const bool *network_cut(Network *network);
