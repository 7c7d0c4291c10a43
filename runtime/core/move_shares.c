// What a rank sends and receives in a move, at the sizes that are bound. Nothing here allocates.
//
// For each peer it intersects its own old shard with the peer's new one, and the peer's old shard
// with its own new one. Every kind of move is that, except an all-reduce, whose shares are equal
// chunks of the shard. From S(0) to S(1) of a 4 x 4 tensor on two ranks, rank 0 finds:
//
//     old shard   a a b b      new shard   a a      own: a, copied from shard to shard
//                 a a b b                  a a      send: b, which is packed in the scratch memory
//                                          c c      receive: c, which is contiguous at offset 4
//                                          c c
//
// If the shares turn out to be those of a collective, the transport is offered the move as one.
#include "move.h"
#include "numbers.h"
#include "placement.h"

#include <string.h>

void sg_move_overlap(const MovePart *move, int index, Way way, Overlap *overlap) {
    const Peer *sender = &move->peers[way == UNPACK ? index : move->own_index];
    const Peer *receiver = &move->peers[way == PACK ? index : move->own_index];
    sg_mesh_coords(move->spec.mesh, sender->position, overlap->sender);
    sg_mesh_coords(move->spec.mesh, receiver->position, overlap->receiver);
    sg_holding_init(&overlap->from, &move->from->shard, overlap->sender);
    sg_holding_init(&overlap->to, &move->to->shard, overlap->receiver);
    overlap->from.filtered_axes = move->contribution.from_filter;
    overlap->from.like = move->spec.kind == SG_FILL ? sg_first_coords : overlap->receiver;
    overlap->to.filtered_axes = move->contribution.to_filter;
    overlap->to.like = sg_first_coords;
    sg_region_init(&overlap->region, &overlap->from, &overlap->to);
}

// Along an axis with `On`, a rank is served by the holder at its own coordinate. The holders take
// turns with the ranks that have none.
static bool serves(const MoveSpec *spec, const int *sender, const int *receiver) {
    for (int axis = 0; axis < spec->mesh->axis_count; axis++) {
        const int *holders = spec->from[axis].holders;
        if (!holders)
            continue;
        int index = sg_holder_index(&spec->from[axis], receiver[axis]);
        int turn = sg_holder_index(&spec->to[axis], receiver[axis]), count = 0;
        do
            turn -= holders[count] < receiver[axis] &&
                    sg_holder_index(&spec->to[axis], holders[count]) >= 0;
        while (holders[++count] >= 0);
        index = index < 0 && turn >= 0 ? turn % count : index;
        if (index < 0 || holders[index] != sender[axis])
            return false;
    }
    return true;
}

// Replicas each send a near-equal part of the region, to all but each other.
static sg_range elements_sent(const MovePart *move, const Overlap *overlap, int64_t need) {
    const sg_group *spread = &move->spec.spread;
    int replicas = sg_group_size(spread), replica[SG_MAX_AXES];
    sg_group_member(spread, overlap->sender, sg_group_index(spread, overlap->receiver), replica);
    if (memcmp(replica, overlap->receiver, sizeof replica) == 0 ||
        !serves(&move->spec, overlap->sender, overlap->receiver))
        return (sg_range){0, 0};
    // Turning the parts with the need spreads the longer ones too.
    int64_t part = (sg_group_index(spread, overlap->sender) + need) % replicas;
    int64_t each = overlap->region.numel / replicas, extra = overlap->region.numel % replicas;
    return (sg_range){part * each + least(part, extra), (part + 1) * each + least(part + 1, extra)};
}

static bool keep_first_patch(void *user, const Patch *patch) {
    Share *share = user;
    if (share->patch.box.run)
        return false;
    share->patch = *patch;
    return true;
}

static Share share_with(const MovePart *move, int index, Way way) {
    Share share = {.peer = index};
    if (move->spec.kind == SG_ALL_REDUCE && move->peer_count > 1) {
        int64_t numel = move->to->shard.numel, chunk = ceil_div(numel, move->peer_count);
        share.elements = (sg_range){least(numel, index * chunk), least(numel, (index + 1) * chunk)};
        return share;
    }
    if (!move->contribution.keeps)
        return share;
    Overlap overlap;
    sg_move_overlap(move, index, way, &overlap);
    int64_t need = move->peers[way == PACK ? index : move->own_index].need;
    share.elements =
        way == DIRECT ? (sg_range){0, overlap.region.numel} : elements_sent(move, &overlap, need);
    share.offset = way == UNPACK ? overlap.region.target_offset : overlap.region.source_offset;
    if (way == UNPACK && move->spec.adds)
        share.offset = -1;
    if (way == DIRECT || share.offset < 0)
        share.is_one_patch =
            sg_region_each_patch(&overlap.region, share.elements, way, move->spec.element_size,
                                 keep_first_patch, &share);
    return share;
}

static int list_shares(const MovePart *move, Share *shares, Way way) {
    int count = 0;
    for (int i = 0; i < move->peer_count; i++) {
        if (i == move->own_index)
            continue;
        Share share = share_with(move, i, way);
        if (length_of(share.elements))
            shares[count++] = share;
    }
    return count;
}

sg_range sg_move_slice(const MovePart *move, const Share *share, int64_t round) {
    if (move->rounds.slices == 1)
        return share->elements;
    int64_t length = sg_slice_length(length_of(share->elements), move->rounds.slices);
    int64_t start = least(share->elements.end, share->elements.start + round * length);
    return (sg_range){start, least(share->elements.end, start + length)};
}

// Whether the shard is a run of `count` elements for each peer, in the peers' order.
static bool lie_in_order(const MovePart *move, const ShardType *whole, const Share *shares,
                         int listed, int64_t count) {
    for (const Share *share = shares; share < shares + listed; share++)
        if (length_of(share->elements) != count || share->offset != share->peer * count)
            return false;
    return listed == move->peer_count - 1 && whole->shard.numel == move->peer_count * count;
}

// Every rank of a group comes to the same answer, since all see the same shard cut up alike.
static void choose_collective(MovePart *move, const Communicator *comm) {
    sg_move_kind kind = move->spec.kind;
    const sg_operand *shard = kind == SG_ALL_GATHER ? &move->from->shard : &move->to->shard;
    sg_transfer transfer = {.kind = kind,
                            .blocking = !comm->transport.progress,
                            .group_size = move->peer_count,
                            .count = shard->numel,
                            .dtype = shard->dtype,
                            .reduction = move->contribution.divisor > 1 ? SG_AVG : move->reduction};
    move->collective.kind = SG_EXCHANGE;
    if (!move->may_be_collective || !transfer.count || move->contribution.multiplier > 1 ||
        (move->contribution.divisor > 1 && move->contribution.divisor != move->peer_count))
        return;
    if (kind == SG_ALL_GATHER &&
        !lie_in_order(move, move->to, move->receives, move->receive_count, transfer.count))
        return;
    if (kind == SG_REDUCE_SCATTER &&
        (move->own.offset != move->own_index * transfer.count ||
         !lie_in_order(move, move->from, move->sends, move->send_count, transfer.count)))
        return;
    if (comm->transport.offers(comm->transport.self, &transfer))
        move->collective = transfer;
}

static size_t slice_bytes(const MovePart *move, const Share *share) {
    return (size_t)length_of(sg_move_slice(move, share, 0)) * move->spec.element_size;
}

static void stage(MovePart *move, Share *shares, int count, Way way) {
    const Share *last = NULL;
    for (Share *share = shares; share < shares + count; share++) {
        if (share->offset >= 0)
            continue;
        share->repeats =
            way == PACK && last && move->peers[last->peer].need == move->peers[share->peer].need;
        share->staged = share->repeats ? last->staged : move->scratch_bytes;
        move->scratch_bytes += share->repeats ? 0 : slice_bytes(move, share);
        last = share;
    }
}

void sg_move_bind(MovePart *move, const Communicator *comm) {
    if (move->spec.is_routed) {
        move->rounds = (RoundPlan){1, .scratch = sg_most_scratch(&move->spec, 0)};
        move->scratch_bytes = move->rounds.scratch;
        move->collective.kind = SG_EXCHANGE;
        return;
    }
    move->rounds = sg_plan_rounds(&move->spec, move->from->shard.global_shape, scratch_limit(comm),
                                  comm->transport.device == &sg_host_device);
    move->own = share_with(move, move->own_index, DIRECT);
    bool has_shares = !move->rounds.is_tree || move->may_be_collective;
    move->send_count = has_shares ? list_shares(move, move->sends, PACK) : 0;
    move->receive_count =
        has_shares && !move_reduces(&move->spec) ? list_shares(move, move->receives, UNPACK) : 0;
    choose_collective(move, comm);
    if (move->rounds.is_tree) {
        move->scratch_bytes = move->rounds.scratch;
        return;
    }

    // The terms of a reduction lie end to end at the start of the scratch memory.
    bool stages_terms = move_reduces(&move->spec) && !move_receives_in_place(move);
    move->scratch_bytes =
        stages_terms ? slice_bytes(move, &move->own) * (size_t)(move->peer_count - 1) : 0;
    stage(move, move->receives, move->receive_count, UNPACK);
    stage(move, move->sends, move->send_count, PACK);
}
