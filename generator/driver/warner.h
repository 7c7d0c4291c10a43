// What the warnings have in common.
#pragma once

#include "front/heads.h"
#include "schedule/plan.h"

typedef struct Warner {
    Diag *diag;
    const Plan *plan;
    const Job *job;
    Map warned;
    const Readers *readers; // made when first needed
} Warner;

Source pin_source(const Tensor *tensor, int axis);

// Returns true once for each pin.
bool is_first_warning(Warner *warner, Source source);

// Adds the help that pins a tensor so along the axis.
void suggest(Warner *warner, const Tensor *tensor, int axis, const char *placement);

const Layout *stored_layout(const Warner *warner, const Tensor *tensor);

// The axes along which a parameter's pin splits a dimension, and it is not meant to be gathered.
AxisSet anchored_cuts(const Warner *warner, const Tensor *param, int dim);

Heads heads_at(Warner *warner, const Tensor *tensor, int dim, int64_t size);

// The first move that takes the heads of an activation from one rank to another along the axis.
const Move *move_of_heads(const Plan *plan, const Heads *heads, int axis);
