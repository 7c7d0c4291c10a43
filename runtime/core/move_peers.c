// Whom one rank deals with in a move. None of it depends on the sizes that are bound.
#include "move.h"
#include "numbers.h"
#include "placement.h"

#include <stdlib.h>

static int64_t need_of(const MoveSpec *spec, const int coords[SG_MAX_AXES]) {
    int64_t need = 0;
    for (int axis = 0; axis < spec->mesh->axis_count; axis++) {
        int alike = (int)greatest(1, sg_equal_needs(spec, axis));
        need = need * (spec->mesh->sizes[axis] / alike) + coords[axis] / alike;
    }
    return need;
}

static int by_need(const void *left, const void *right) {
    const Peer *a = left, *b = right;
    return a->need != b->need ? (a->need > b->need) - (a->need < b->need)
                              : a->position - b->position;
}

static bool is_in_group(const MoveSpec *spec, const int coords[SG_MAX_AXES]) {
    for (int axis = 0; axis < spec->mesh->axis_count; axis++)
        if (!sg_takes_part(spec, axis, coords[axis]))
            return false;
    return true;
}

// Peers with one need come together, so that what they are sent is packed once.
static void list_peers(MovePart *move, const Communicator *comm) {
    const MoveSpec *spec = &move->spec;
    const int *own = move->from->shard.coords;
    move->is_left_out = !is_in_group(spec, own);
    for (int i = 0; i < spec->group_size; i++) {
        int coords[SG_MAX_AXES];
        sg_group_member(&spec->group, own, i, coords);
        if (move->is_left_out ? i != sg_group_index(&spec->group, own) : !is_in_group(spec, coords))
            continue;
        int position = sg_mesh_position(spec->mesh, coords), key = move->peer_count++;
        move->peers[key] = (Peer){comm->addresses ? comm->addresses[position] : position, position,
                                  key, need_of(spec, coords)};
    }
    if (spec->kind == SG_EXCHANGE)
        qsort(move->peers, (size_t)move->peer_count, sizeof(Peer), by_need);
    while (move->peers[move->own_index].address != comm->transport.rank)
        move->own_index++;
}

// Replicas of such a part lie at different offsets, where a collective may add in different orders.
static bool has_mixed_copies(const sg_operand *shard) {
    for (int axis = 0; axis < shard->mesh->axis_count; axis++)
        if (!sg_sharers(&shard->layout[axis], shard->mesh->sizes[axis]))
            return true;
    return false;
}

static Contribution contribution_of(const MovePart *move) {
    Contribution contribution = {true, move->spec.filtered_axes, .multiplier = 1, .divisor = 1};
    if (move->spec.kind == SG_FILL)
        contribution = sg_contribution(move->spec.from, &move->to->shard);
    if (move_reduces(&move->spec)) {
        contribution.multiplier = sg_pending_divisor(&move->to->shard);
        contribution.divisor = sg_pending_divisor(&move->from->shard);
    }
    if (contribution.divisor % contribution.multiplier == 0) {
        contribution.divisor /= contribution.multiplier;
        contribution.multiplier = 1;
    }
    return contribution;
}

MovePart *sg_move_new(Pool *pool, const Communicator *comm, const sg_collective *row,
                      const ShardType *from, const ShardType *to) {
    MoveSpec spec = sg_move_spec(from->shard.mesh, row, from->shape, from->shard.dtype,
                                 from->shard.layout, to->shard.layout);
    bool reduces = move_reduces(&spec);
    MovePart *move = TAKE(pool, MovePart, 1);
    if (!move)
        return NULL;
    *move = (MovePart){.spec = spec,
                       .from = from,
                       .to = to,
                       .peers = TAKE(pool, Peer, spec.group_size),
                       .reduction = reduces ? sg_pending_reduction(&from->shard) : SG_COMPLETE,
                       .may_be_collective = comm->transport.offers && spec.group_size > 1 &&
                                            !spec.is_routed &&
                                            (reduces || spec.kind == SG_ALL_GATHER) &&
                                            !has_mixed_copies(&from->shard),
                       .sends = TAKE(pool, Share, spec.group_size),
                       .receives = TAKE(pool, Share, reduces ? 0 : spec.group_size)};
    if (!move->peers || !move->sends || !move->receives)
        return NULL;
    move->contribution = contribution_of(move);
    list_peers(move, comm);
    bool is_absent = !sg_is_held(spec.mesh, spec.from, from->shard.coords) &&
                     !sg_is_held(spec.mesh, spec.to, to->shard.coords);
    move->is_local =
        spec.group_size == 1 || (is_absent && (comm->transport.progress || comm->transport.fork));
    sg_move_bind(move, comm);

    bool may_be_in_place = spec.kind == SG_ALL_REDUCE && !comm->transport.reduces_in_place;
    if (from->varies)
        move->scratch_capacity = sg_most_scratch(&spec, scratch_limit(comm));
    else if (move->collective.kind == SG_EXCHANGE || may_be_in_place)
        move->scratch_capacity = move->scratch_bytes;
    return move;
}
