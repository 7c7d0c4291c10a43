// What each op computes: plain kernels in double precision, for `verify`.
#pragma once

#include "ir/graph.h"
#include "shardgen/kernel.h"

// False for a custom op that has no `ops`.
bool reference_exists(const Call *call);

// Runs one step (or one stage of it) on one rank's shards. Floating-point operands must be f64. An
// operand with no mesh is whole. The arguments come from `call`, so `step->args` may be NULL, and
// a result may share its buffer with an input. Any number of threads may run at once.
//
// A backward op must get the seed of its `Op.forward`, so that it draws the same numbers.
//
// Returns NULL, or a constant text that says what is wrong: "an index is out of range".
const char *reference_run(const Call *call, const sg_call *step);

// The values of an input for which an op is defined. All zeros: any.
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

Domain reference_domain(const Call *call, int input);

// True when the op's results hold only elements of this input, so that their domain is its too.
bool reference_carries(const Call *call, int input);
