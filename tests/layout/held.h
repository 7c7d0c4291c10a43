// Layouts from text, and the indices that they give each rank.
#pragma once

#include "layout/layout.h"

// Of a tensor `w` of this shape, under this pin. Fails the test if it does not fit.
const Layout *layout_from_text(Arena *arena, const char *mesh, const char *shape, const char *pin);

// What loading that says, where it does not fit.
const char *layout_error(Arena *arena, const char *mesh, const char *shape, const char *pin);

// One bit for each index of a dimension that a rank holds, when its size is `size`, at most 64.
uint64_t held_indices(const Layout *layout, int rank, int dim, int64_t size);
