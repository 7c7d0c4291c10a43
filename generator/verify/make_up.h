// Makes up inputs, parameters and state that are valid for the ops that read them.
#pragma once

#include "ops/domain.h"
#include "verify/trial.h"

// Values of mixed sign test the most. The later styles are for graphs that are not defined on them,
// as when a logarithm is taken of a product, or an index is computed.
typedef enum ValueStyle { STYLE_MIXED, STYLE_POSITIVE, STYLE_SMALL, STYLE_COUNT } ValueStyle;

// What the ops demand of each tensor, by Tensor.index.
const Domain *domains_find(Arena *arena, const Graph *graph);

// Leaves alone what the data file supplies, and state that goes on.
void make_up_values(Trial *trial, const Domain *domains, ValueStyle style);
