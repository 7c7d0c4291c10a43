// The cut that a slice is left with, where each rank slices its own shard.
#pragma once

#include "shard/split.h"

// False if that has no spelling. The tied factor has been cut by the axis at hand.
bool cut_of_slice(const Split *split, const TiedDim *slice, sg_placement *cut);
