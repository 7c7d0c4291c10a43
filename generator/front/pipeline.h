// The `pipeline` key.
#pragma once

#include "front/constant.h"

// Cuts the forward pass into blocks, so it comes before the backward pass.
bool pipeline_apply(Constants dims, const Node *node);

// Once the pins are settled: fails on any that the pipeline's axis leaves no room for.
bool pipeline_check_pins(const Job *job, Diag *diag);
