#pragma once

#include "support/load.h"

// The tensor's pin as a layout, with `R` on the axes that it leaves open; "none" without a pin.
static inline const char *pinned(Graph *graph, const char *name) {
    const Tensor *tensor = tensor_named(graph, name);
    if (!tensor->pin)
        return "none";
    return layout_text(graph->arena,
                       layout_of(&graph->layouts, tensor->shape, tensor->pin->at, NULL));
}
