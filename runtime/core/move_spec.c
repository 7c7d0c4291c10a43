// A move's group, and how much scratch memory it needs. Ranks must agree on both without talking,
// so nothing here looks at a rank's coordinates.
//
// A message that is contiguous in its shard goes straight from or to it. Scratch memory holds the
// rest, packed, and the terms that a reduction receives. If all that could exceed the limit, every
// message is cut into equally many slices, and each round carries one slice of each. For a tensor
// of 4096 x 8192 f32, which is 128 MiB, on 8 ranks:
//
//     S(0) to R    contiguous at both ends                      no scratch, 1 round
//     S(1) to R    7 packed shards arrive, 112 MiB              32 MiB, 4 rounds
//     P to S(0)    7 terms of a shard arrive, 112 MiB           32 MiB, 4 rounds
//     P to R       the same, and then a gather of the sums      32 MiB, 4 + 1 rounds
#include "move_spec.h"

#include "halo.h"
#include "host.h"
#include "numbers.h"
#include "placement.h"

#include <string.h>

static bool cuts(const sg_placement *placement, int dim) {
    return placement->pieces && placement->dim == dim;
}

static bool same_cut(const sg_placement *a, const sg_placement *b) {
    if (a->pieces != b->pieces || a->dim != b->dim || a->block != b->block ||
        a->copies != b->copies || !a->parts != !b->parts || !a->ends != !b->ends ||
        a->zigzag != b->zigzag || a->turn != b->turn || !a->halo != !b->halo ||
        (a->halo && memcmp(a->halo, b->halo, sizeof *a->halo) != 0))
        return false;
    for (int i = 0; a->ends && a->ends[i] >= 0; i++)
        if (a->ends[i] != b->ends[i])
            return false;
    for (int64_t i = 0; a->parts && i < a->pieces; i++)
        if (a->parts[i].size != b->parts[i].size || a->parts[i].copies != b->parts[i].copies)
            return false;
    return true;
}

// The first axis along which the layouts cut a dimension differently; the count of axes if none.
static int first_difference(const MoveSpec *spec, int dim) {
    int axis = 0;
    for (; axis < spec->mesh->axis_count; axis++)
        if ((cuts(&spec->from[axis], dim) || cuts(&spec->to[axis], dim)) &&
            !same_cut(&spec->from[axis], &spec->to[axis]))
            break;
    return axis;
}

// Whether ranks along the axis lack different amounts from a shard. If not, each can ask the
// replica at its own coordinate, which is as even and keeps the data off this axis.
static bool needs_differ(const MoveSpec *spec, int axis) {
    int dim = spec->to[axis].dim;
    if (!spec->to[axis].pieces)
        return false;
    const sg_formula *varies = spec->shape->varies[dim];
    int64_t size = varies ? varies->grain : spec->shape->dims[dim], shards = 1;
    for (int other = 0; other < spec->mesh->axis_count; other++) {
        int ranks = spec->mesh->sizes[other], sharers = sg_sharers(&spec->to[other], ranks);
        if (cuts(&spec->from[other], dim))
            return true;
        shards *= cuts(&spec->to[other], dim) && sharers ? ranks / sharers : 1;
    }
    return size % shards || sg_largest_count(spec->mesh, spec->to, dim, size) != size / shards;
}

// Whether the tensor goes to a coordinate that its `On` left out.
static bool adds_holders(const MoveSpec *spec, int axis) {
    for (int coord = 0; coord < spec->mesh->sizes[axis]; coord++)
        if (sg_holder_index(&spec->to[axis], coord) >= 0 &&
            sg_holder_index(&spec->from[axis], coord) < 0)
            return true;
    return false;
}

// Each element that a rank lacks has one sender: of those that hold it, the one that has the same
// copy as the receiver, unless the replicas share the work.
static void find_exchange_group(MoveSpec *spec) {
    for (int axis = 0; axis < spec->mesh->axis_count; axis++) {
        const sg_placement *from = &spec->from[axis];
        int size = spec->mesh->sizes[axis], sharers = sg_sharers(from, size);
        if (from->holders ? !adds_holders(spec, axis)
                          : from->pieces && first_difference(spec, from->dim) > axis)
            continue;
        if (from->holders) {
            sharers = 1;
        } else if (!sharers) {
            spec->filtered_axes |= 1U << axis;
        } else if (!from->reduction && sharers > 1 && needs_differ(spec, axis)) {
            spec->spread.ways[axis] = sharers;
            spec->spread.stride[axis] = 1;
        }
        spec->group.stride[axis] = sharers && !spec->spread.ways[axis] ? sharers : 1;
        spec->group.ways[axis] = size / spec->group.stride[axis];
    }
}

MoveSpec sg_move_spec(const sg_mesh *mesh, const sg_collective *row, const sg_shape *shape,
                      sg_dtype dtype, const sg_placement *from, const sg_placement *to) {
    MoveSpec spec = {row->kind, mesh, shape, from, to, dtype, .element_size = sg_dtype_size(dtype)};
    spec.is_routed = sg_expert_axes(mesh, from) | sg_expert_axes(mesh, to);
    if (spec.kind == SG_EXCHANGE)
        find_exchange_group(&spec);
    else if (spec.kind != SG_SLICE && spec.kind != SG_FILL)
        spec.group = row->group;
    spec.group_size = sg_group_size(&spec.group);
    spec.adds = sg_halos_add(mesh, from) && !sg_halos_add(mesh, to);
    return spec;
}

bool sg_takes_part(const MoveSpec *spec, int axis, int coord) {
    return spec->group.ways[axis] <= 1 || sg_holder_index(&spec->from[axis], coord) >= 0 ||
           sg_holder_index(&spec->to[axis], coord) >= 0;
}

int sg_equal_needs(const MoveSpec *spec, int axis) {
    bool is_filtered = spec->filtered_axes >> axis & 1;
    return is_filtered ? 0 : sg_sharers(&spec->to[axis], spec->mesh->sizes[axis]);
}

// The largest shard at one end of a move.
typedef struct MoveEnd {
    size_t numel;
    bool is_contiguous; // so is what any shard at the other end has in common with one
} MoveEnd;

// Beyond the cuts that the two share, the other layout may cut only the outermost dimension that
// has more than one index here, or any before it, and that one only into plain ranges.
static MoveEnd measure_end(const MoveSpec *spec, const sg_placement *own, const sg_placement *other,
                           const int64_t *dims) {
    MoveEnd end = {1, !spec->filtered_axes};
    for (int dim = 0; dim < spec->shape->dim_count; dim++) {
        int64_t count =
            sg_dim_capacity(spec->mesh, own, dim, (dims ? dims : spec->shape->dims)[dim],
                            !dims && spec->shape->varies[dim]);
        for (int axis = first_difference(spec, dim); axis < spec->mesh->axis_count; axis++)
            if (cuts(&other[axis], dim) && count > 1 &&
                (end.numel > 1 || !sg_keeps_one_range(&other[axis])))
                end.is_contiguous = false;
        end.numel = size_product(end.numel, (size_t)count);
    }
    return end;
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

// For a move that only puts on halos or takes them off: the most elements in one message. Those
// are among what a rank with the halos has of other ranks' indices. SIZE_MAX for any other move.
static size_t most_in_halo(const MoveSpec *spec, const int64_t *dims) {
    const sg_placement *layout = spec->adds ? spec->from : spec->to;
    size_t numel = 1, foreign = 0;
    bool differs = false;
    for (int dim = 0; dim < spec->shape->dim_count; dim++) {
        int64_t size = (dims ? dims : spec->shape->dims)[dim];
        bool varies = !dims && spec->shape->varies[dim];
        int64_t held = sg_dim_capacity(spec->mesh, layout, dim, size, varies), own_foreign = 0;
        if (first_difference(spec, dim) < spec->mesh->axis_count) {
            if (!(differs = sg_halo_of(spec->mesh, layout, dim)))
                return SIZE_MAX;
            own_foreign = varies ? held : sg_halo_extent(spec->mesh, layout, dim, size).foreign;
        }
        foreign =
            size_sum(size_product(foreign, (size_t)held), size_product(numel, (size_t)own_foreign));
        numel = size_product(numel, (size_t)held);
    }
    return differs ? foreign : SIZE_MAX;
}

// Whether each rank hands its whole shard to one other.
static bool only_turns(const MoveSpec *spec) {
    bool turns = false;
    for (int axis = 0; axis < spec->mesh->axis_count; axis++) {
        sg_placement turned = spec->from[axis];
        turns |= turned.turn != spec->to[axis].turn;
        turned.turn = spec->to[axis].turn;
        if (!same_cut(&turned, &spec->to[axis]))
            return false;
    }
    return turns;
}

// The most elements that any rank would stage, if the move took one round. Here and below, NULL for
// `dims` stands for all that can be bound.
static size_t most_staged(const MoveSpec *spec, const int64_t *dims) {
    size_t others = (size_t)spec->group_size - 1, in_halo = most_in_halo(spec, dims);
    if (in_halo < SIZE_MAX) // once at the end with the halo, and for each peer at the other
        return size_product(in_halo, others + 1);
    if (only_turns(spec))
        return 0;
    MoveEnd from = measure_end(spec, spec->from, spec->to, dims);
    MoveEnd to = measure_end(spec, spec->to, spec->from, dims);
    if (spec->kind == SG_ALL_REDUCE)
        return size_product(to.numel / (others + 1) + (to.numel % (others + 1) != 0), others);

    // Different needs are disjoint, unless parts differ in their copies. A reduction keeps its
    // peers in order, so it may pack the same for each holder of an `On`.
    size_t sent = from.is_contiguous ? 0 : from.numel;
    for (int axis = 0; axis < spec->mesh->axis_count; axis++)
        if (spec->group.ways[axis] > 1 &&
            (!sg_equal_needs(spec, axis) || (move_reduces(spec) && spec->to[axis].holders)))
            sent = size_product(sent, (size_t)spec->group.ways[axis]);
    size_t all_messages = size_product(smaller(from.numel, to.numel), others);
    sent = smaller(sent, all_messages);
    if (spec->kind == SG_REDUCE_SCATTER)
        return others == 1 && from.is_contiguous ? 0 : size_sum(sent, all_messages);
    return size_sum(sent, to.is_contiguous ? 0 : smaller(to.numel, all_messages));
}

// Long slices start at whole vectors, which GPU kernels copy and reduce faster.
int64_t sg_slice_length(int64_t count, int64_t slices) {
    int64_t length = ceil_div(count, slices);
    return slices > 1 && length >= 1024 ? ceil_div(length, 16) * 16 : length;
}

// Rounding makes each of a rank's slices up to one element and a 64th longer than its due.
static RoundPlan plan_slices(const MoveSpec *spec, const int64_t *dims, size_t limit) {
    size_t bytes =
        spec->group_size > 1 ? size_product(most_staged(spec, dims), spec->element_size) : 0;
    size_t rounding = 2 * (size_t)spec->group_size * spec->element_size;
    limit = limit > 2 * rounding ? limit : 2 * rounding;
    if (bytes <= limit)
        return (RoundPlan){1, .scratch = bytes};
    return (RoundPlan){(int64_t)(bytes / (limit - limit / 32 - rounding)) + 1, .scratch = limit};
}

size_t sg_tree_element_size(const MoveSpec *spec) {
    return sg_dtype_size(move_reduces(spec) ? sg_wide_dtype(spec->dtype) : spec->dtype);
}

// The tree's top rank handles the whole some 20 times over, in place of a message for each peer. If
// a message costs as much as a few KiB, that pays while the whole has a few hundred bytes for each.
static size_t most_for_tree(const MoveSpec *spec, size_t limit) {
    enum { FEWEST_RANKS = 16, BYTES_PER_RANK = 256 };
    if (spec->group_size < FEWEST_RANKS || (spec->kind != SG_ALL_GATHER && !move_reduces(spec)))
        return 0;
    return smaller((size_t)spec->group_size * BYTES_PER_RANK, limit / TREE_RADIX);
}

static size_t tree_bytes(const MoveSpec *spec, const int64_t *dims) {
    const sg_placement *whole = move_reduces(spec) ? spec->from : spec->to;
    return size_product(measure_end(spec, whole, whole, dims).numel, sg_tree_element_size(spec));
}

RoundPlan sg_plan_rounds(const MoveSpec *spec, const int64_t *dims, size_t limit, bool has_tree) {
    size_t most = has_tree ? most_for_tree(spec, limit) : 0,
           bytes = most ? tree_bytes(spec, dims) : 0;
    return bytes && bytes <= most ? (RoundPlan){1, TREE_RADIX * bytes, true}
                                  : plan_slices(spec, dims, limit);
}

size_t sg_most_scratch(const MoveSpec *spec, size_t limit) {
    if (spec->is_routed) // only `ends` need any, for those of each rank
        return move_reduces(spec) ? size_product((size_t)spec->shape->dims[0],
                                                 (size_t)spec->group_size * spec->element_size)
                                  : 0;
    bool may_shrink = false;
    for (int dim = 0; dim < spec->shape->dim_count; dim++)
        may_shrink |= spec->shape->varies[dim] != NULL;
    size_t most = most_for_tree(spec, limit), bytes = most ? tree_bytes(spec, NULL) : 0;
    size_t tree = bytes <= most || may_shrink ? TREE_RADIX * smaller(bytes, most) : 0;
    size_t direct = plan_slices(spec, NULL, limit).scratch;
    return tree > direct ? tree : direct;
}

size_t sg_move_scratch(const sg_mesh *mesh, const sg_collective *row, const sg_tensor *tensor,
                       const sg_placement *from, const sg_placement *to) {
    MoveSpec spec = sg_move_spec(mesh, row, tensor->shape, tensor->dtype, from, to);
    return sg_most_scratch(&spec, SG_MAX_SCRATCH);
}

void sg_join_scratch(const sg_plan *plan, size_t *scratch) {
    for (int i = 1; i < plan->step_count; i++) {
        if (!plan->steps[i].joins)
            continue;
        size_t alone = scratch[i] > scratch[i - 1] ? scratch[i] : scratch[i - 1];
        size_t both = smaller(aligned(scratch[i - 1]) + scratch[i], SG_MAX_SCRATCH);
        scratch[i] = both > alone ? both : alone;
        scratch[i - 1] = 0;
    }
}
