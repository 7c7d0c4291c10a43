// Gives up as little time as it can for a plan whose simulated peak is within the job's limit.
#pragma once

#include "driver/passes.h"
#include "shard/search.h"

// The searches are of factor graphs with the same vertices, and the first has found the quickest
// strategies. Returns the factor graph that gets the result. If no plan fits, that is the smallest.
const FactorGraph *fit_memory(Search *searches, size_t search_count, Thrift *thrift);
