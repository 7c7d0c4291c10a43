// What the HTML report needs to draw who holds what.
#pragma once

#include "layout/layout.h"

// The JSON members `layouts`, in the order given, and `dims`: the bands of each distinct way that
// they cut a dimension.
void pictures_members(Text *out, const Layout *const *layouts, size_t count);
