// Who holds what, drawn for a terminal.
#pragma once

#include "base/page.h"
#include "layout/layout.h"

// A summary, the grid, and the ranges of each rank.
void layout_draw(Page *page, const Layout *layout);

// Two dimensions of the tensor, with the ranks that hold each block written in it.
void grid_draw(Page *page, const Layout *layout);
