// What must hold of a graph once it is loaded, and a plain listing of it.
#pragma once

#include "ir/graph.h"

// What is wrong with the graph, or NULL.
const char *graph_check(const Graph *graph);

void graph_dump(Text *out, const Graph *graph);
