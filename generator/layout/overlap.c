// An exact cut fixes one digit of an index, in a mixed radix (see Digits, in extent.h). What a rank
// holds in both layouts is the indices that meet the digits of both, so traffic has a closed form.
// Each digit that the old layout fixes and the new one does not leaves the rank 1/ways of its new
// shard. But if two axes fix the same digit, some rank has two values for it, and holds nothing.
//
//     [8, 8] on 4 ranks, from S(0) to S(1): of 16 elements it holds 16 / 4, and lacks 12.
//     [16] on 2 x 2, from [S(0), S(0)] to [SS(0,2), S(0)]: the two axes trade digits, so the ranks
//     whose coordinates differ lack all 4.
//
// Uneven cuts, and digits that straddle each other, have no such form. They are counted rank by
// rank with the runtime's geometry, over only the axes of the dimensions that differ. If that is
// too much work, the whole new shard is the bound.
//
// Ranks that an `On` leaves out lack their whole new shard, and its holders take turns to serve
// them. That comes on top of what the holders trade among themselves, as if it were `R`. Where
// several holders scatter, each is taken to have an equal part in the shards that it serves.
#include "layout/overlap.h"

#include "base/numbers.h"
#include "layout/extent.h"

static bool same_cut(const sg_placement *a, const sg_placement *b) {
    return a->pieces == b->pieces && a->dim == b->dim && a->block == b->block &&
           a->copies == b->copies && a->parts == b->parts && a->ends == b->ends &&
           a->zigzag == b->zigzag && a->turn == b->turn && a->halo == b->halo;
}

// With copies, `other` may go on to finer digits.
static bool digit_is_kept(const Layout *layout, const Layout *other, int axis) {
    const sg_placement *a = &layout->at[axis], *b = &other->at[axis];
    return has_bit(layout->exact & other->exact, axis) && a->dim == b->dim &&
           layout->outer[axis] == other->outer[axis] && a->copies % b->copies == 0;
}

// How an axis cuts the whole dimension; NULL if that depends on the axes before it.
static const sg_placement *whole_cut(const Layout *layout, int axis) {
    if (has_bit(layout->nesting, axis))
        return &layout->unnested[axis];
    return layout_axes_before(layout, axis) ? NULL : &layout->at[axis];
}

// The axes that cut the whole dimension alike, though one layout has other cuts nested in them.
static AxisSet kept_nestings(const Layout *layout, const Layout *other) {
    AxisSet kept = 0, axes = (layout->nesting | other->nesting) & layout->split & other->split;
    for (int axis = 0; axes >> axis; axis++) {
        if (!has_bit(axes, axis))
            continue;
        const sg_placement *a = whole_cut(layout, axis), *b = whole_cut(other, axis);
        kept |= a && b && same_cut(a, b) ? axis_bit(axis) : 0;
    }
    return kept;
}

static unsigned dim_bit(const sg_placement *placement) {
    return placement->pieces ? 1U << placement->dim : 0;
}

AxisSet layout_kept_axes(const Layout *layout, const Layout *other) {
    AxisSet kept = layout->nesting | other->nesting ? kept_nestings(layout, other) : 0;
    unsigned diverged = 0; // the dimensions that earlier axes cut differently
    for (int axis = 0; (layout->split & other->split) >> axis; axis++) {
        const sg_placement *a = &layout->at[axis], *b = &other->at[axis];
        bool same = same_cut(a, b);
        if (a->pieces &&
            ((same && !has_bit(diverged, a->dim)) || digit_is_kept(layout, other, axis)))
            kept |= axis_bit(axis);
        if (!same)
            diverged |= dim_bit(a) | dim_bit(b);
    }
    return kept;
}

AxisSet layout_sent_axes(const Layout *from, const Layout *to) {
    AxisSet axes = 0;
    for (int axis = 0; from->placed >> axis; axis++)
        if (holders_added(&from->at[axis], &to->at[axis], from->mesh->sizes[axis]))
            axes |= axis_bit(axis);
    return axes;
}

typedef enum DimOverlap { INDEPENDENT, APART, IRREGULAR } DimOverlap;

// Two digits of one index are independent, or some rank holds values of them that exclude each
// other.
static DimOverlap digits_meet(struct Digit a, struct Digit b) {
    struct Digit high = a.outer <= b.outer ? a : b, low = a.outer <= b.outer ? b : a;
    int64_t end = high.outer * high.ways;
    if (low.outer % end == 0)
        return INDEPENDENT;
    return end % low.outer == 0 && low.outer % high.outer == 0 ? APART : IRREGULAR;
}

// The closed form, for exact cuts. Returns -1 where it does not apply.
static int64_t exact_traffic(const Layout *from, const Layout *to, AxisSet changed) {
    int64_t held = to->local_numel;
    bool irregular = false;
    for (int a = 0; a < from->mesh->axis_count; a++) {
        if (!has_bit(from->split & changed, a) || digit_is_kept(from, to, a))
            continue;
        bool coarser = digit_is_kept(to, from, a);
        struct Digit digit = {from->outer[a], from->ways[a]};
        held /= coarser ? digit.ways / to->ways[a] : digit.ways;
        for (int b = 0; b < to->mesh->axis_count; b++) {
            if (!has_bit(to->split, b) || to->at[b].dim != from->at[a].dim || (a == b && coarser))
                continue;
            DimOverlap meeting = digits_meet(digit, (struct Digit){to->outer[b], to->ways[b]});
            if (meeting == APART && a != b)
                return to->local_numel;
            irregular |= meeting != INDEPENDENT;
        }
    }
    return irregular ? -1 : to->local_numel - held;
}

// The two layouts, on the dimensions that they cut differently.
typedef struct LayoutPair {
    const Layout *from, *to;
    unsigned dims;
    AxisSet axes;
    int64_t others; // the elements of the remaining dimensions
    double spread;  // how many ranks need an element, for each that holds it
} LayoutPair;

typedef struct Counts {
    int64_t had, wanted, both;
} Counts;

static int64_t runs_in(const sg_indices *held) {
    int64_t runs = 1;
    for (int i = 0; i < held->cut_count; i++)
        runs = saturating_mul(runs,
                              held->cuts[i].placement->pieces << held->cuts[i].placement->zigzag);
    return runs;
}

int64_t indices_shared(const sg_indices *a, const sg_indices *b, int64_t *work) {
    const sg_indices *walked = runs_in(a) <= runs_in(b) ? a : b, *other = walked == a ? b : a;
    int64_t shared = 0;
    for (int64_t local = 0; local < walked->count && --*work >= 0;) {
        sg_range run = sg_indices_run(walked, local);
        shared += sg_indices_below(other, run.end) - sg_indices_below(other, run.start);
        local += run.end - run.start;
    }
    return shared;
}

static Counts counts_at(const LayoutPair *pair, const int coords[SG_MAX_AXES], int64_t *work) {
    Counts counts = {pair->others, pair->others, pair->others};
    const sg_mesh *mesh = pair->from->mesh;
    const Shape *shape = pair->from->shape;
    for (int d = 0; d < shape->dim_count; d++) {
        if (!has_bit(pair->dims, d))
            continue;
        sg_indices had, wanted;
        sg_indices_init(&had, mesh, pair->from->unplaced->at, coords, d, shape->dims[d]);
        sg_indices_init(&wanted, mesh, pair->to->at, coords, d, shape->dims[d]);
        counts.had *= had.count;
        counts.wanted *= wanted.count;
        counts.both *= counts.both ? indices_shared(&had, &wanted, work) : 0;
    }
    return counts;
}

static bool next_coords(const sg_mesh *mesh, AxisSet axes, int coords[SG_MAX_AXES]) {
    for (int axis = mesh->axis_count - 1; axis >= 0; axis--) {
        if (!has_bit(axes, axis))
            continue;
        if (++coords[axis] < mesh->sizes[axis])
            return true;
        coords[axis] = 0;
    }
    return false;
}

static int64_t ranks_on(const sg_mesh *mesh, AxisSet axes) {
    int64_t ranks = 1;
    for (int axis = 0; axis < mesh->axis_count; axis++)
        ranks *= has_bit(axes, axis) ? mesh->sizes[axis] : 1;
    return ranks;
}

static int64_t whole_elements(double elements) {
    return elements < 0x1p62 ? (int64_t)elements : INT64_C(1) << 62;
}

// Visits each shard of `from` and its replicas. Returns -1 if the work runs out.
static int64_t counted_traffic(const LayoutPair *pair, int64_t work) {
    const sg_mesh *mesh = pair->from->mesh;
    AxisSet holders = pair->axes & pair->from->split, replicas = pair->axes & (AxisSet)~holders;
    int coords[SG_MAX_AXES] = {0};
    for (int axis = 0; pair->to->placed >> axis; axis++)
        if (has_bit(pair->to->placed & (AxisSet)~pair->axes, axis))
            coords[axis] = pair->to->at[axis].holders[0];
    int64_t most = 0, most_sent = 0;
    do {
        double sent = 0;
        do {
            Counts counts = counts_at(pair, coords, &work);
            most = max_of(most, counts.wanted - counts.both);
            sent += (double)counts.had * pair->spread - (double)counts.both;
        } while (work >= 0 && next_coords(mesh, replicas, coords));
        most_sent = max_of(most_sent, whole_elements(sent / (double)ranks_on(mesh, replicas)));
    } while (work >= 0 && next_coords(mesh, holders, coords));
    return work < 0 ? -1 : most ? max_of(most, most_sent) : 0;
}

// Roughly: for each rank, the runs of whichever layout has fewer.
static int64_t work_to_count(const LayoutPair *pair) {
    int64_t runs[2] = {1, 1};
    for (int axis = 0; pair->axes >> axis; axis++)
        if (has_bit(pair->axes, axis)) {
            runs[0] = saturating_mul(runs[0], max_of(pair->from->at[axis].pieces, 1));
            runs[1] = saturating_mul(runs[1], max_of(pair->to->at[axis].pieces, 1));
        }
    return saturating_mul(ranks_on(pair->from->mesh, pair->axes),
                          saturating_add(min_of(runs[0], runs[1]), __builtin_popcount(pair->dims)));
}

// How many shards' worth of the tensor one rank holds, on average.
static double share_of(const Layout *layout, int axis) {
    const sg_placement *cut = &layout->at[axis];
    double held = 0, total = 0;
    for (int64_t i = 0; cut->parts && i < cut->pieces; i++) {
        held += (double)cut->parts[i].size * (double)cut->parts[i].copies;
        total += (double)cut->parts[i].size;
    }
    return total > 0 ? held / total / layout->mesh->sizes[axis] : 1 / (double)layout->ways[axis];
}

static LayoutPair pair_of(const Layout *from, const Layout *to) {
    LayoutPair pair = {from, to, .others = 1, .spread = 1};
    for (int axis = 0; axis < from->mesh->axis_count; axis++) {
        const sg_placement *a = &from->at[axis], *b = &to->at[axis];
        if (!same_cut(a, b))
            pair.dims |= dim_bit(a) | dim_bit(b);
    }
    for (int d = 0; d < from->shape->dim_count; d++)
        if (has_bit(pair.dims, d))
            pair.axes |= layout_axes_on(from, d) | layout_axes_on(to, d);
        else
            pair.others *= from->local_dims[d];
    return pair;
}

// How many ranks along an axis need an element, for each that holds it. Replicas that are not among
// the new holders send nothing.
static double spread_along(const Layout *from, const Layout *to, int axis) {
    int size = from->mesh->sizes[axis];
    double needing = has_bit(from->split, axis) ? holder_count(&to->at[axis], size) : size;
    return needing / size * share_of(to, axis) / share_of(from, axis);
}

// Where only halos differ, each pair of ranks is counted, since an element can have any number of
// readers or of terms. Among very many ranks, each is taken to send as much as it receives.
static int64_t halo_traffic(const LayoutPair *pair, Arena *arena) {
    const Layout *from = pair->from, *to = pair->to;
    size_t ranks = (size_t)ranks_on(from->mesh, pair->axes), dims = 0;
    sg_indices(*held)[SG_MAX_DIMS][2] = arena_alloc(arena, ranks, sizeof *held);
    int64_t(*totals)[2] = arena_alloc(arena, ranks, sizeof *totals), most = 0;
    int coords[SG_MAX_AXES] = {0};
    for (size_t rank = 0; rank < ranks; rank++, next_coords(from->mesh, pair->axes, coords)) {
        dims = 0;
        for (int d = 0; pair->dims >> d; dims += has_bit(pair->dims, d++))
            for (int end = 0; end < 2 && has_bit(pair->dims, d); end++)
                sg_indices_init(&held[rank][dims][end], from->mesh, (end ? to : from)->unplaced->at,
                                coords, d, from->shape->dims[d]);
    }
    enum { MOST_PAIRED = 128 };
    for (size_t sender = 0; sender < ranks; sender++) {
        if (ranks > MOST_PAIRED) {
            int64_t with_halo = pair->others, own = pair->others, work = INT64_MAX;
            for (size_t d = 0; d < dims; d++) {
                with_halo *= held[sender][d][!from->shifted].count;
                own *= indices_shared(&held[sender][d][0], &held[sender][d][1], &work);
            }
            most = max_of(most, with_halo - own);
        }
        for (size_t receiver = 0; ranks <= MOST_PAIRED && receiver < ranks; receiver++) {
            int64_t sent = sender == receiver ? 0 : pair->others, work = INT64_MAX;
            for (size_t d = 0; sent && d < dims; d++)
                sent *= indices_shared(&held[sender][d][0], &held[receiver][d][1], &work);
            totals[sender][0] += sent, totals[receiver][1] += sent;
            most = max_of(most, max_of(totals[sender][0], totals[receiver][1]));
        }
    }
    return most;
}

int64_t layout_shift_traffic(const Layouts *layouts, const Layout *from, const Layout *to) {
    LayoutPair pair = pair_of(from, to);
    for (int axis = 0; pair.axes >> axis; axis++)
        if (from->at[axis].turn != to->at[axis].turn)
            return to->local_numel;
    Arena *arena = arena_scratch(layouts->arena);
    int64_t traffic = halo_traffic(&pair, arena);
    arena_free(arena);
    return traffic;
}

static int64_t traffic_among_holders(const Layout *from, const Layout *to, int64_t work) {
    LayoutPair pair = pair_of(from, to);
    AxisSet inexact = layout_inexact_axes(from) | layout_inexact_axes(to);
    int64_t traffic = pair.axes & inexact ? -1 : exact_traffic(from, to, pair.axes);
    if (traffic >= 0)
        return traffic;
    for (int axis = 0; axis < from->mesh->axis_count; axis++)
        pair.spread *= spread_along(from, to, axis);
    if (work_to_count(&pair) <= work)
        traffic = counted_traffic(&pair, 2 * work);
    int64_t sent = whole_elements((double)from->local_numel * pair.spread);
    return traffic >= 0 ? traffic : max_of(to->local_numel, sent);
}

int64_t layout_traffic(const Layout *from, const Layout *to, int64_t work) {
    if (!to->local_numel)
        return 0;
    if (!layout_sent_axes(from, to))
        return traffic_among_holders(from, to, work);
    // What the busiest holder provides for all that it serves, and for those with its own holders.
    double all = (double)from->local_numel, own = all;
    for (int axis = 0; axis < from->mesh->axis_count; axis++) {
        const sg_placement *a = &from->at[axis], *b = &to->at[axis];
        int size = from->mesh->sizes[axis], added = holders_added(a, b, size);
        int64_t stays = added < holder_count(b, size),
                turns = ceil_div(added, holder_count(a, size));
        all *= spread_along(from, to, axis) * (double)(stays + turns);
        own *= spread_along(from, to, axis) * (double)stays;
    }
    int64_t traded = own > 0 ? traffic_among_holders(from, to, work) : 0;
    return max_of(to->local_numel, saturating_add(whole_elements(all - own + 0.5), traded));
}
