// The choices that the search considers for each vertex along one axis: what its own rule suggests,
// and whatever lets an unusual or partial placement that arises elsewhere flow through it.
#pragma once

#include "shard/factor_graph.h"

// By vertex index.
Choices *options_along(Strategies *strategies, const FactorGraph *factor_graph, int axis);
