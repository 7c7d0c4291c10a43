// Compares who holds what under two layouts, which may be on different meshes.
#pragma once

#include "layout/layout.h"

typedef struct Holdings {
    Arena *arena;
    const sg_mesh *old_mesh, *new_mesh;
    int *old_positions;    // for each new position, that of the same rank; -1 if there was none
    bool same_ranks;       // both meshes have the same set of ranks
    bool same_grid;        // and the same sizes, with each rank in the same place
    Map sameness, lacking; // by pair of layouts
} Holdings;

Holdings holdings_new(Arena *arena, const sg_mesh *old_mesh, const sg_mesh *new_mesh);

// Whether the same ranks hold the same elements, with the same reductions pending.
bool same_holding(Holdings *holdings, const Layout *old, const Layout *new);

// The elements of their new shards that ranks did not hold, over all ranks. Shapes must be equal.
int64_t elements_lacking(Holdings *holdings, const Layout *old, const Layout *new);

bool same_dims(const Shape *a, const Shape *b);
