// Random small meshes, shapes and layouts, with every kind of placement.
#pragma once

#include "ir/job.h"
#include "support/random.h"

// One to three axes, named a, b and c, and at most 24 ranks.
void random_mesh(Random *random, sg_mesh *mesh);

// Half of them have sizes that divide well.
const Shape *random_shape(Random *random, const Job *job);

// It may be partial only if `reduction` is not SG_COMPLETE.
const Layout *random_layout(Random *random, const Job *job, const Shape *shape,
                            sg_reduction reduction);

// The same layout, perhaps with an `On` along some axes.
const Layout *random_placed(Random *random, const Job *job, const Layout *layout);
