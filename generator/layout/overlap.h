// How two layouts of one tensor lie to each other, without regard to what is partial.
#pragma once

#include "layout/layout.h"

// The axes whose cut in `layout` also holds in `other`: no data need cross them on the way there.
// True at every run-time size.
AxisSet layout_kept_axes(const Layout *layout, const Layout *other);

// Only the cuts count, and no `On`.
static inline bool layout_within(const Layout *inner, const Layout *outer) {
    return layout_kept_axes(outer, inner) == outer->split;
}

// The axes along which `to` is held where an `On` of `from` has nothing.
AxisSet layout_sent_axes(const Layout *from, const Layout *to);

// The most elements that one rank receives, or sends when replicas share the work, if each gets
// just what it lacks. Exact unless that takes more than about `work` steps; then it is a bound.
// What the holders of an `On` send to other ranks is reckoned from the largest shard.
int64_t layout_traffic(const Layout *from, const Layout *to, int64_t work);

// The same, exactly, between two layouts that differ only in their halos or their turns.
int64_t layout_shift_traffic(const Layouts *layouts, const Layout *from, const Layout *to);

// How many indices both hold. Each run visited takes one from `*work`; below 0, it has given up.
int64_t indices_shared(const sg_indices *a, const sg_indices *b, int64_t *work);
