// Why a conversion exists, in words that name no tensor, so that alike layers read alike.
#pragma once

#include "shard/factor_graph.h"

typedef struct Reasons {
    Arena *arena;
    Map known;
} Reasons;

const char *conversion_reason(Reasons *reasons, const Hyperedge *edge, Endpoint reader,
                              const Layout *from, const Layout *to);
