// XLA makes a slice, a gather, an all-to-all between two dimensions or a permutation of the ranks
// as one collective. For most other changes it replicates the whole tensor first. So a move is
// taken in such steps, those that shrink the tensor first:
//
//     P(None, ("dp", "cp", "tp"))  all-to-all  P("tp", ("dp", "cp"))  gather  P("tp", "dp")
//                                  all-to-all  P(("tp", "dp"))
//
// A partial sum has no spec. It is constrained as already scattered, which XLA then does as it
// sums.
#include "jax/spec.h"

#include "base/numbers.h"
#include "layout/extent.h"

#include <string.h>

static void append(char *axes, int letter) {
    axes[strlen(axes)] = (char)letter;
}

static void cut_off(char *axes) {
    memset(axes, 0, strlen(axes));
}

static AxisSet axes_in(const char *axes) {
    AxisSet set = 0;
    for (; *axes; axes++)
        set |= axis_bit(*axes - 'a');
    return set;
}

static AxisSet used_axes(const Spec *spec) {
    AxisSet set = 0;
    for (int d = 0; d < SG_MAX_DIMS; d++)
        set |= axes_in(spec->dims[d]);
    return set;
}

static bool is_plain(const sg_placement *cut) {
    return !cut->parts && cut->copies == 1 && !cut_is_irregular(cut);
}

// Each even cut must take the digit next below those before it. Uneven ones go in the mesh's order.
bool spec_of(const Layout *layout, Spec *spec) {
    *spec = (Spec){0};
    for (int d = 0; d < layout->shape->dim_count; d++) {
        int64_t above = 1;
        for (AxisSet left = layout_axes_on(layout, d); left;) {
            int axis = 0;
            for (; left >> axis; axis++) {
                const sg_placement *cut = &layout->at[axis];
                if (has_bit(left, axis) && is_plain(cut) &&
                    (has_bit(layout->exact, axis)
                         ? layout->outer[axis] == above
                         : axis == __builtin_ctz(left) && cut->pieces == 1 && cut->block == 1))
                    break;
            }
            if (!has_bit(left, axis))
                return false;
            append(spec->dims[d], 'a' + axis);
            above *= layout->ways[axis];
            left &= (AxisSet)~axis_bit(axis);
        }
    }
    return !layout->placed;
}

// XLA sums over several axes at once only if it may scatter them all along a dimension that is
// otherwise whole. It would else all-reduce over one after another.
static int dim_to_scatter(const Spec *now, const Spec *goal, const Layout *from) {
    int64_t ways = 1;
    for (int axis = 0; from->partial >> axis; axis++)
        ways *= has_bit(from->partial, axis) ? from->mesh->sizes[axis] : 1;
    int found = -1;
    for (int d = 0; d < from->shape->dim_count; d++)
        if (!*now->dims[d] && from->shape->dims[d] % ways == 0 &&
            (found < 0 || axes_in(goal->dims[d]) & from->partial))
            found = d;
    return found;
}

static void scatter(Spec *now, const Spec *goal, const Layout *from) {
    AxisSet left = from->partial;
    bool are_several = left & (left - 1) && left & used_axes(goal);
    int together = are_several ? dim_to_scatter(now, goal, from) : -1;
    // The axes that will stay in that dimension come first, so that the others can leave.
    for (int i = 0; i < SG_MAX_DIMS; i++) {
        int d = together < 0 ? i : (together + i) % SG_MAX_DIMS;
        for (const char *axis = goal->dims[d]; *axis; axis++)
            if (has_bit(left, *axis - 'a')) {
                append(now->dims[together < 0 ? d : together], *axis);
                left &= (AxisSet)~axis_bit(*axis - 'a');
            }
    }
    for (int axis = 0; together >= 0 && left >> axis; axis++)
        if (has_bit(left, axis))
            append(now->dims[together], 'a' + axis);
}

// Those after the ones that are where the goal has them.
static char *misplaced(Spec *now, const Spec *goal, int dim) {
    char *axes = now->dims[dim];
    for (const char *wanted = goal->dims[dim]; *axes && *axes == *wanted; wanted++)
        axes++;
    return axes;
}

static bool slice(Spec *now, const Spec *goal) {
    AxisSet before = used_axes(now);
    for (int d = 0; d < SG_MAX_DIMS; d++)
        for (const char *next = goal->dims[d] + strlen(now->dims[d]);
             !*misplaced(now, goal, d) && *next && !has_bit(before, *next - 'a'); next++)
            append(now->dims[d], *next);
    return used_axes(now) != before;
}

static bool permute(Spec *now, const Spec *goal) {
    for (int d = 0; d < SG_MAX_DIMS; d++)
        if (axes_in(now->dims[d]) != axes_in(goal->dims[d]))
            return false;
    *now = *goal;
    return true;
}

static bool all_to_all(Spec *now, const Spec *goal) {
    for (int from = 0; from < SG_MAX_DIMS; from++)
        for (char *axes = misplaced(now, goal, from); *axes; axes++)
            for (int to = 0; to < SG_MAX_DIMS; to++)
                if (to != from && !(axes_in(axes) & ~axes_in(goal->dims[to]))) {
                    memcpy(strchr(now->dims[to], '\0'), axes, strlen(axes));
                    cut_off(axes);
                    return true;
                }
    return false;
}

// The last axes that the goal does without or, failing that, one that is in the way.
static void gather(Spec *now, const Spec *goal) {
    AxisSet before = used_axes(now), wanted = used_axes(goal);
    for (int d = 0; d < SG_MAX_DIMS; d++) {
        char *axes = now->dims[d];
        while (axes_in(axes) & wanted)
            axes++;
        cut_off(axes);
    }
    for (int d = 0; used_axes(now) == before; d++)
        if (*misplaced(now, goal, d))
            cut_off(strchr(now->dims[d], '\0') - 1);
}

Specs specs_between(Arena *arena, const Layout *from, const Layout *to) {
    Specs specs = {0};
    Spec now, goal;
    if (!spec_of(to, &goal))
        return specs;
    if (spec_of(from, &now))
        scatter(&now, &goal, from);
    else
        now = goal;
    PUSH(arena, specs, now);
    while (memcmp(&now, &goal, sizeof now) != 0) {
        if (!slice(&now, &goal) && !permute(&now, &goal) && !all_to_all(&now, &goal))
            gather(&now, &goal);
        PUSH(arena, specs, now);
    }
    return specs;
}
