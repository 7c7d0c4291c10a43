// Warns of pins that cut across heads, or across the pieces of a fused weight.
#pragma once

#include "driver/warner.h"
#include "shard/factor_graph.h"

void warn_of_cut_groups(Warner *warner, const FactorGraph *tied);
