// The choices that the search considers for each node along one axis: what its own rule suggests,
// and whatever lets an unusual or partial placement that arises elsewhere flow through it.
#pragma once

#include "shard/network.h"

// By node index.
Choices *options_along(Strategies *strategies, const Network *network, int axis);
