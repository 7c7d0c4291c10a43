// A layout as a pin gives it, in any of its three forms, before it meets a shape.
#pragma once

#include "front/placement.h"

// Later ones override earlier ones; the pins in `layouts` count on from the last of these.
enum { PRECEDENCE_STYLE, PRECEDENCE_DECLARATION, PRECEDENCE_LAYOUTS };

typedef struct WrittenLayout {
    size_t precedence;
    AxisSet axes; // that it sets
    WrittenPlacement placements[SG_MAX_AXES];

    size_t map_dims;     // the entries of a tensor map
    bool maps_every_dim; // as a PartitionSpec need not
} WrittenLayout;

// NULL after an error.
WrittenLayout *written_layout_read(Constants constants, const Node *node);

// The layout that has the last word on each axis, or NULL.
typedef struct Claims {
    const WrittenLayout *on[SG_MAX_AXES];
} Claims;

void claims_add(Claims *claims, const WrittenLayout *layout);

// What the claims mean for a tensor of this shape and name. NULL after an error.
const Pin *claims_settle(Job *job, Diag *diag, const Claims *claims, const Shape *shape,
                         const char *name);
