// PartitionSpecs, and the way from one to another in steps that XLA takes well.
#pragma once

#include "layout/layout.h"

// For each dimension, the axes that split it, major first. Each is a letter: `a` is axis 0.
typedef struct Spec {
    char dims[SG_MAX_DIMS][SG_MAX_AXES + 1];
} Spec;

typedef VEC(Spec) Specs;

// False if no PartitionSpec has the layout's cuts. Partial axes count as replicated.
bool spec_of(const Layout *layout, Spec *spec);

// The constraints that take a tensor from one layout to another, which is complete. It ends with
// `to`, and is empty if that has no spec.
Specs specs_between(Arena *arena, const Layout *from, const Layout *to);
