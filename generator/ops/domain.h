// The values for which ops are defined, so that `verify` can make up inputs that suit them.
#pragma once

#include "ir/graph.h"

// All zeros: any value.
typedef struct Domain {
    bool bounded;
    double low, high; // half-open
    bool distinct;    // no value comes twice along dimension `dim` (-1: in the whole tensor)
    int dim;
    bool ascending; // along the last dimension
} Domain;

static inline Domain within(double low, double high) {
    return (Domain){.bounded = true, .low = low, .high = high};
}

// Narrows the domains of the op's inputs to what it accepts and, where it only moves their
// elements, to those of its results. Go through the ops backward. `domains` starts at tensor
// `first_tensor`.
void domains_narrow(Domain *domains, size_t first_tensor, const Op *op);
