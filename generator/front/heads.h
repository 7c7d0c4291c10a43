// How to cut a weight in whole attention heads, so that query heads stay with their KV head.
#pragma once

#include "front/features.h"
#include "layout/layout.h"

typedef struct Heads {
    int64_t count, size;
    int64_t groups;  // the fewest that any op takes them as: the KV heads
    bool are_shared; // some tensor has several heads to a group
    Map tensors;     // where each has the dimension in its shape, by its address
} Heads;

// Of a dimension that is made of heads of `size` indices.
Heads heads_of(Arena *arena, const Readers *readers, const Tensor *weight, int dim, int64_t size);

// With `sizes`, its `block` is the next best cut, for where other axes leave those no room.
sg_placement heads_cut(Layouts *layouts, const Heads *heads, int dim, int ranks);
