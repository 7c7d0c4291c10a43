// What the dimensions of a weight mean to the op that uses it, found from that op's rule.
#pragma once

#include "ir/graph.h"

typedef enum FeatureSide { SIDE_OUTPUT, SIDE_INPUT } FeatureSide;

// The forward ops that read each tensor.
typedef struct Readers Readers;
const Readers *readers_of(const Graph *graph);

typedef struct Use {
    const Op *op;
    int port;
    const struct Use *next;
} Use;

const Use *uses_of(const Readers *readers, const Tensor *tensor);

typedef struct Features {
    const Op *op; // that multiplies by the weight or looks it up; NULL if none does
    int dims[2];  // of the weight, by FeatureSide; -1 where it has none
} Features;

// Looks through views and casts. Of several ops, as for a tied weight, it prefers one whose result
// is named inside `module`, and then a matrix product.
Features weight_features(const Readers *readers, const Tensor *weight, const char *module);

// The size of the heads that the features on one side of the op are reshaped into or from. 0 if
// they are not.
int64_t head_size(const Readers *readers, const Op *op, FeatureSide side);

// The first forward op that reads it, or NULL.
const Op *first_reader(const Readers *readers, const Tensor *tensor);
