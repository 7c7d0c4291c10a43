// Layouts on the way between two others: one with cuts added or taken away, and the rest of its
// cuts left where they fall. Each returns NULL where the result has no spelling.
#pragma once

#include "layout/layout.h"

// Splits along `axes` too, completing what was partial on them. An axis takes its cut or its `On`
// from `goal` where it can, and else cuts out of the way of `goal`'s cuts. The result lies within
// `layout`.
const Layout *layout_cut_toward(Layouts *layouts, const Layout *layout, AxisSet axes,
                                const Layout *goal);

// `layout` with the placements of `other` along `axes`.
const Layout *layout_borrowing(Layouts *layouts, const Layout *layout, AxisSet axes,
                               const Layout *other);

// `layout` with nothing partial along `axes`.
const Layout *layout_completed(Layouts *layouts, const Layout *layout, AxisSet axes);
