// Whom a move deals with. None of it depends on the sizes that are bound.
#include "move.h"
#include "numbers.h"
#include "placement.h"

#include <stdlib.h>

static bool cuts(const sg_placement *placement, int dim) {
    return placement->pieces && placement->dim == dim;
}

static bool same_cut(const sg_placement *a, const sg_placement *b) {
    if (a->pieces != b->pieces || a->dim != b->dim || a->block != b->block ||
        a->copies != b->copies || !a->parts != !b->parts)
        return false;
    for (int64_t i = 0; a->parts && i < a->pieces; i++)
        if (a->parts[i].size != b->parts[i].size || a->parts[i].copies != b->parts[i].copies)
            return false;
    return true;
}

// Both layouts cut the same indices in the same way, so nothing crosses the axis.
static bool is_settled(const sg_placement *from, const sg_placement *to, int axis) {
    int dim = from[axis].dim;
    for (int earlier = 0; earlier <= axis; earlier++)
        if ((cuts(&from[earlier], dim) || cuts(&to[earlier], dim)) &&
            !same_cut(&from[earlier], &to[earlier]))
            return false;
    return from[axis].pieces != 0;
}

// Whether ranks along the axis lack different amounts from a shard. If not, each can ask the
// replica at its own coordinate, which is as even and keeps the data off this axis.
static bool needs_differ(const MovePart *move, int axis) {
    const sg_operand *to = &move->to->shard;
    int dim = to->layout[axis].dim;
    if (!to->layout[axis].pieces)
        return false;
    const sg_size *varies = move->to->shape->varies[dim];
    int64_t size = move->to->shape->dims[dim], shards = 1;
    size = varies ? size / varies->max * varies->multiple_of : size;
    for (int other = 0; other < to->mesh->axis_count; other++) {
        int ranks = to->mesh->sizes[other], sharers = sg_sharers(&to->layout[other], ranks);
        if (cuts(&move->from->shard.layout[other], dim))
            return true;
        shards *= cuts(&to->layout[other], dim) && sharers ? ranks / sharers : 1;
    }
    return size % shards || sg_largest_count(to->mesh, to->layout, dim, size) != size / shards;
}

// Each element that a rank lacks has one sender: of those that hold it, the one that has the same
// copy as the receiver, unless the replicas share the work.
static sg_group exchange_group(MovePart *move) {
    const sg_operand *from = &move->from->shard;
    sg_group group = {0};
    for (int axis = 0; axis < from->mesh->axis_count; axis++) {
        int size = from->mesh->sizes[axis], sharers = sg_sharers(&from->layout[axis], size);
        if (is_settled(from->layout, move->to->shard.layout, axis))
            continue;
        if (!sharers) {
            move->filling.from_sieve |= 1U << axis;
        } else if (!from->layout[axis].reduction && sharers > 1 && needs_differ(move, axis)) {
            move->spread.ways[axis] = sharers;
            move->spread.stride[axis] = 1;
        }
        group.stride[axis] = sharers && !move->spread.ways[axis] ? sharers : 1;
        group.ways[axis] = size / group.stride[axis];
    }
    return group;
}

// How many neighbours along the axis have the same need; 0 when their needs only overlap.
static int equal_needs(const MovePart *move, int axis) {
    const sg_operand *to = &move->to->shard;
    bool sieved = move->filling.from_sieve >> axis & 1;
    return sieved ? 0 : sg_sharers(&to->layout[axis], to->mesh->sizes[axis]);
}

static int64_t need_of(const MovePart *move, const int coords[SG_MAX_AXES]) {
    const sg_mesh *mesh = move->to->shard.mesh;
    int64_t need = 0;
    for (int axis = 0; axis < mesh->axis_count; axis++) {
        int alike = (int)greatest(1, equal_needs(move, axis));
        need = need * (mesh->sizes[axis] / alike) + coords[axis] / alike;
    }
    return need;
}

static int by_need(const void *left, const void *right) {
    const Peer *a = left, *b = right;
    return a->need != b->need ? (a->need > b->need) - (a->need < b->need)
                              : a->position - b->position;
}

static void list_peers(MovePart *move, const Site *site, const sg_group *group) {
    const sg_operand *shard = &move->from->shard;
    for (int i = 0; i < move->peer_count; i++) {
        int coords[SG_MAX_AXES];
        sg_group_member(group, shard->coords, i, coords);
        int position = sg_mesh_position(shard->mesh, coords);
        move->peers[i] = (Peer){site->addresses ? site->addresses[position] : position, position,
                                need_of(move, coords)};
    }
    if (move->kind == SG_EXCHANGE)
        qsort(move->peers, (size_t)move->peer_count, sizeof(Peer), by_need);
    while (move->peers[move->own_index].address != site->transport.rank)
        move->own_index++;
}

// Different needs are disjoint, so they are packed in the size of the old shard, unless parts
// differ in their copies.
static size_t scratch_bound(const MovePart *move, const sg_group *group) {
    size_t others = (size_t)move->peer_count - 1, sent = move->from->capacity;
    if (!others)
        return 0;
    if (move->kind == SG_ALL_REDUCE)
        return size_sum(sent, others * move->element_size);
    for (int axis = 0; axis < move->to->shard.mesh->axis_count; axis++)
        if (group->ways[axis] > 1 && !equal_needs(move, axis))
            sent = size_product(sent, (size_t)group->ways[axis]);
    size_t received = size_product(move->to->capacity, move->reduction ? others : 1);
    return move->kind == SG_ALL_GATHER ? received : size_sum(sent, received);
}

// Replicas of such a part lie at different offsets, where a collective may add in different orders.
static bool has_mixed_copies(const sg_operand *shard) {
    for (int axis = 0; axis < shard->mesh->axis_count; axis++)
        if (!sg_sharers(&shard->layout[axis], shard->mesh->sizes[axis]))
            return true;
    return false;
}

static sg_group prepare(MovePart *move, const sg_collective *row) {
    const sg_operand *from = &move->from->shard, *to = &move->to->shard;
    move->filling = (Filling){.keeps = true, .multiplier = 1, .divisor = 1};
    if (move->kind == SG_EXCHANGE)
        return exchange_group(move);
    if (move->kind == SG_FILL)
        move->filling = sg_filling(from->layout, to);
    if (move->kind == SG_FILL || move->kind == SG_SLICE)
        return (sg_group){0};
    if (move->kind == SG_REDUCE_SCATTER || move->kind == SG_ALL_REDUCE) {
        move->reduction = sg_pending_reduction(from);
        move->filling.multiplier = sg_pending_divisor(to);
        move->filling.divisor = sg_pending_divisor(from);
    }
    move->may_be_collective = move->kind != SG_ALL_TO_ALL && !has_mixed_copies(from);
    return row->group;
}

MovePart *sg_move_new(Pool *pool, const Site *site, const sg_collective *row, const Form *from,
                      const Form *to, bool blocking) {
    MovePart *move = TAKE(pool, MovePart, 1);
    if (!move)
        return NULL;
    *move = (MovePart){.kind = row->kind,
                       .from = from,
                       .to = to,
                       .blocking = blocking,
                       .element_size = sg_dtype_size(from->shard.dtype)};
    sg_group group = prepare(move, row);
    if (move->filling.divisor % move->filling.multiplier == 0) {
        move->filling.divisor /= move->filling.multiplier;
        move->filling.multiplier = 1;
    }
    move->peer_count = sg_group_size(&group);
    move->may_be_collective &= site->transport.offers && !move_is_alone(move);
    int share_count = move->kind == SG_ALL_REDUCE ? 0 : move->peer_count;
    move->peers = TAKE(pool, Peer, move->peer_count);
    move->sends = TAKE(pool, Share, share_count);
    move->receives = TAKE(pool, Share, share_count);
    if (!move->peers || !move->sends || !move->receives)
        return NULL;
    list_peers(move, site, &group);
    size_t scratch = sg_move_bind(move, site);
    move->scratch_capacity = from->varies ? scratch_bound(move, &group) : scratch;
    return move;
}

size_t sg_move_scratch(const sg_mesh *mesh, const sg_collective *row, const sg_placement *from,
                       const sg_placement *to, size_t from_bytes, size_t to_bytes) {
    size_t peers = (size_t)sg_group_size(&row->group), sent = from_bytes;
    if (row->kind == SG_SLICE || row->kind == SG_FILL)
        return 0;
    if (row->kind == SG_ALL_GATHER)
        return to_bytes;
    if (row->kind == SG_ALL_REDUCE)
        return size_sum(from_bytes, peers * sizeof(double));
    for (int axis = 0; axis < mesh->axis_count; axis++)
        if (!sg_sharers(&from[axis], mesh->sizes[axis]) ||
            !sg_sharers(&to[axis], mesh->sizes[axis]))
            sent = size_product(sent, (size_t)mesh->sizes[axis]);
    return size_sum(sent, size_product(to_bytes, row->kind == SG_REDUCE_SCATTER ? peers - 1 : 1));
}
