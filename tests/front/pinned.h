#pragma once

#include "support/load.h"

// The tensor's pin as a layout, with `R` on the axes that it leaves open; "none" without a pin.
static inline const char *pinned(Job *job, const char *name) {
    const Tensor *tensor = tensor_named(job, name);
    if (!tensor->pin)
        return "none";
    return layout_text(job->arena,
                       layout_of(&job->target->layouts, tensor->shape, tensor->pin->at, NULL));
}
