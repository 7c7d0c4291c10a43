// Random small meshes, shapes and layouts, with every kind of placement.
#pragma once

#include "graph/graph.h"
#include "support/random.h"

// One to three axes, named a, b and c, and at most 24 ranks.
void random_mesh(Random *random, sg_mesh *mesh);

// Half of them have sizes that divide well.
const Shape *random_shape(Random *random, Graph *graph);

// It may be partial only if `reduction` is not SG_COMPLETE.
const Layout *random_layout(Random *random, Graph *graph, const Shape *shape,
                            sg_reduction reduction);
