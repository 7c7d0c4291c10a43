// Cuts that come first in the mesh but last in the data, as FSDP's does over tensor parallelism.
// The earlier axis then takes its share of every shard of the later one, as a piece of its own.
#pragma once

#include "layout/layout.h"

// Rewrites the placement of `axis` as the `SS` that cuts after the later axes in `first`, which
// have neither parts nor blocks. When several axes are rewritten, take the last mesh axis first.
void placement_nest(const sg_mesh *mesh, sg_placement *placements, int axis, AxisSet first);

// Rewrites the cuts of one dimension so that those of the `inner` axes come after the others, and
// in mesh order among themselves. Returns why they cannot, or NULL.
const char *placements_nest_inner(Layouts *layouts, const Shape *shape, int dim, AxisSet inner,
                                  sg_placement *placements);

// The reverse: if every earlier cut of its dimension is nested in the cut of `axis`, finds the
// placement that picks the same indices without them.
bool placement_unnest(Layouts *layouts, const Layout *layout, int axis, sg_placement *whole);
