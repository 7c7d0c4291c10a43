// The scripts of techniques, as ops.
#pragma once

#include "ir/graph.h"
#include "ops/body.h"

// What the script does on `ways` shards, less the ops that no result needs. Its tensors have the
// shapes of the unsharded op's, and the names of the script's variables. NULL if the script does
// not apply to this call, as when it would pass the limit of dimensions.
const Body *technique_trace(Graph *graph, const Technique *technique, int ways);
