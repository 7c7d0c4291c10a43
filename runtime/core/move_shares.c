// What a move sends and receives at the sizes that are bound. Nothing here allocates.
#include "move.h"
#include "numbers.h"
#include "placement.h"

#include <string.h>

static bool are_replicas(const sg_group *spread, const int *a, const int *b) {
    int moved[SG_MAX_AXES];
    sg_group_member(spread, a, sg_group_index(spread, b), moved);
    return memcmp(moved, b, sizeof moved) == 0;
}

void sg_move_meet(const MovePart *move, int index, Way way, Meeting *meeting) {
    const Peer *sender = &move->peers[way == UNPACK ? index : move->own_index];
    const Peer *receiver = &move->peers[way == PACK ? index : move->own_index];
    sg_mesh_coords(move->from->shard.mesh, sender->position, meeting->sender);
    sg_mesh_coords(move->from->shard.mesh, receiver->position, meeting->receiver);
    sg_holding_init(&meeting->from, &move->from->shard, meeting->sender);
    sg_holding_init(&meeting->to, &move->to->shard, meeting->receiver);
    meeting->from.sieved_axes = move->filling.from_sieve;
    meeting->from.like = move->kind == SG_FILL ? sg_first_coords : meeting->receiver;
    meeting->to.sieved_axes = move->filling.to_sieve;
    meeting->to.like = sg_first_coords;
    sg_region_init(&meeting->region, &meeting->from, &meeting->to);

    int replicas = sg_group_size(&move->spread);
    if (way == DIRECT || replicas == 1)
        return;
    if (are_replicas(&move->spread, meeting->sender, meeting->receiver))
        meeting->region.numel = 0;
    // Turning the slices with the need spreads the longer ones too.
    int64_t turn = sg_group_index(&move->spread, meeting->sender) + receiver->need;
    sg_region_slice(&meeting->region, (int)(turn % replicas), replicas);
}

static bool keep_first_patch(void *user, const Patch *patch) {
    Share *share = user;
    if (share->patch.box.run)
        return false;
    share->patch = *patch;
    return true;
}

static Share share_with(const MovePart *move, int index, Way way) {
    Share share = {.is_packed = true};
    if (!move->filling.keeps || (way != DIRECT && index == move->own_index))
        return share;
    Meeting meeting;
    sg_move_meet(move, index, way, &meeting);
    share.count = meeting.region.numel;
    share.is_one_patch =
        sg_region_each_patch(&meeting.region, way, move->element_size, keep_first_patch, &share);
    share.is_packed = share.is_one_patch && !share.patch.box.loop_count;
    return share;
}

// Whether each peer's share is one run of `count` elements, and the runs are in the peers' order.
static bool lie_in_order(const MovePart *move, const Share *shares, Way way, int64_t count) {
    for (int i = 0; i < move->peer_count; i++) {
        const Share *share = i == move->own_index ? &move->own : &shares[i];
        int64_t offset = way == PACK ? share->patch.source : share->patch.target;
        if (!share->is_packed || share->count != count ||
            offset != i * count * (int64_t)move->element_size)
            return false;
    }
    return true;
}

// Every rank of a group comes to the same answer, since all see the same shard cut up alike.
static void choose_collective(MovePart *move, const Site *site) {
    move->collective.kind = SG_EXCHANGE;
    const Form *shard = move->kind == SG_ALL_GATHER ? move->from : move->to;
    sg_transfer transfer = {.kind = move->kind,
                            .blocking = move->blocking,
                            .group_size = move->peer_count,
                            .count = shard->shard.numel,
                            .dtype = shard->shard.dtype,
                            .reduction = move->filling.divisor > 1 ? SG_AVG : move->reduction};
    if (!move->may_be_collective || !transfer.count || move->filling.multiplier > 1 ||
        (move->filling.divisor > 1 && move->filling.divisor != move->peer_count))
        return;
    if (move->kind == SG_ALL_GATHER && !lie_in_order(move, move->receives, UNPACK, transfer.count))
        return;
    if (move->kind == SG_REDUCE_SCATTER && !lie_in_order(move, move->sends, PACK, transfer.count))
        return;
    if (site->transport.offers(site->transport.self, &transfer))
        move->collective = transfer;
}

sg_range sg_move_chunk(const MovePart *move, int index) {
    int64_t numel = move->to->shard.numel, chunk = ceil_div(numel, move->peer_count);
    return (sg_range){least(numel, index * chunk), least(numel, (index + 1) * chunk)};
}

// The terms of a reduction lie end to end at the start of the scratch memory.
static size_t stage_terms(const MovePart *move) {
    sg_range chunk = sg_move_chunk(move, move->own_index);
    int64_t count = move->kind == SG_ALL_REDUCE ? chunk.end - chunk.start : move->to->shard.numel;
    size_t others = move_receives_in_place(move) ? 0 : (size_t)move->peer_count - 1;
    return size_product((size_t)count * move->element_size, others);
}

static size_t stage(const MovePart *move, Share *shares, Way way, size_t used) {
    const Share *last = NULL;
    for (int i = 0; i < move->peer_count; i++) {
        Share *share = &shares[i];
        if (!share->count || share->is_packed)
            continue;
        share->repeats =
            way == PACK && last && move->peers[last - shares].need == move->peers[i].need;
        share->staged = share->repeats ? last->staged : used;
        if (!share->repeats)
            used = size_sum(used, (size_t)share->count * move->element_size);
        last = share;
    }
    return used;
}

size_t sg_move_bind(MovePart *move, const Site *site) {
    bool has_shares = move->kind != SG_ALL_REDUCE;
    move->own = share_with(move, move->own_index, DIRECT);
    for (int i = 0; has_shares && i < move->peer_count; i++) {
        move->sends[i] = share_with(move, i, PACK);
        if (!move->reduction)
            move->receives[i] = share_with(move, i, UNPACK);
    }
    choose_collective(move, site);
    if (move->collective.kind != SG_EXCHANGE)
        return 0;
    size_t used = move->reduction ? stage_terms(move) : stage(move, move->receives, UNPACK, 0);
    return has_shares ? stage(move, move->sends, PACK, used) : used;
}
