// Carries out a move: pack, transfer, then unpack or reduce.
#include "move.h"

static void copy_patches(const MovePart *move, int index, Way way, Copier *copier) {
    Meeting meeting;
    sg_move_meet(move, index, way, &meeting);
    sg_region_each_patch(&meeting.region, way, move->element_size, sg_copy_patch, copier);
}

static inline void copy_share(const Flight *flight, const Site *site, int index, Way way) {
    const MovePart *move = flight->move;
    const Share *share = way == DIRECT ? &move->own
                         : way == PACK ? &move->sends[index]
                                       : &move->receives[index];
    Copier copier = {site->transport.device, site->transport.self,
                     way == PACK ? flight->scratch + share->staged : flight->target,
                     way == UNPACK ? flight->scratch + share->staged : flight->source};
    if (!share->count || copier.target == copier.source)
        return;
    if (share->is_one_patch)
        sg_copy_patch(&copier, &share->patch);
    else
        copy_patches(move, index, way, &copier);
}

static void begin_exchange(Flight *flight, bool blocking) {
    flight->transfer = (sg_transfer){.kind = SG_EXCHANGE,
                                     .blocking = blocking,
                                     .sends = flight->parcels,
                                     .receives = flight->parcels + flight->move->peer_count};
}

static void add_parcel(Flight *flight, Way way, int index, const char *data, int64_t count) {
    const MovePart *move = flight->move;
    if (!count || index == move->own_index)
        return;
    int place = way == PACK ? flight->transfer.send_count++
                            : move->peer_count + flight->transfer.receive_count++;
    flight->parcels[place] =
        (sg_parcel){move->peers[index].address, (void *)data, (size_t)count * move->element_size};
}

static void add_sends(Flight *flight, const Site *site) {
    for (int i = 0; i < flight->move->peer_count; i++) {
        const Share *share = &flight->move->sends[i];
        if (!share->is_packed && !share->repeats)
            copy_share(flight, site, i, PACK);
        add_parcel(flight, PACK, i,
                   share->is_packed ? flight->source + share->patch.source
                                    : flight->scratch + share->staged,
                   share->count);
    }
}

static void add_receives(Flight *flight) {
    for (int i = 0; i < flight->move->peer_count; i++) {
        const Share *share = &flight->move->receives[i];
        add_parcel(flight, UNPACK, i,
                   share->is_packed ? flight->target + share->patch.target
                                    : flight->scratch + share->staged,
                   share->count);
    }
}

// Terms are always taken in the order of the group, so that replicas come out with the same bits.
static sg_fold fold_of(const Flight *flight, void *target, const void *own, int64_t count) {
    const MovePart *move = flight->move;
    return (sg_fold){.target = target,
                     .own = own,
                     .others = move_receives_in_place(move) ? target : flight->scratch,
                     .own_index = move->own_index,
                     .term_count = move->peer_count,
                     .count = count,
                     .dtype = move->to->shard.dtype,
                     .reduction = move->reduction ? move->reduction : SG_SUM,
                     .multiplier = move->filling.multiplier,
                     .divisor = move->filling.divisor};
}

static sg_fold scatter_fold(const Flight *flight) {
    const Share *own = &flight->move->own;
    return fold_of(flight, flight->target,
                   own->is_packed ? flight->source + own->patch.source : flight->target,
                   flight->move->to->shard.numel);
}

static void add_terms(Flight *flight, const sg_fold *fold) {
    const MovePart *move = flight->move;
    size_t bytes = (size_t)fold->count * move->element_size;
    for (int i = 0, term = 0; i < move->peer_count; i++)
        if (i != move->own_index)
            add_parcel(flight, UNPACK, i, (const char *)fold->others + (size_t)term++ * bytes,
                       fold->count);
}

static void apply_fold(const Site *site, const sg_fold *fold) {
    if (fold->count)
        site->transport.device->fold(site->transport.self, fold);
}

static void add_chunks(Flight *flight, Way way, const char *data) {
    for (int i = 0; i < flight->move->peer_count; i++) {
        sg_range chunk = sg_move_chunk(flight->move, i);
        add_parcel(flight, way, i, data + (size_t)chunk.start * flight->move->element_size,
                   chunk.end - chunk.start);
    }
}

// Each rank reduces one chunk, and then starts sending it to the others.
static const char *start_all_reduce(Flight *flight, const Site *site) {
    const sg_transport *transport = &site->transport;
    sg_range chunk = sg_move_chunk(flight->move, flight->move->own_index);
    size_t offset = (size_t)chunk.start * flight->move->element_size;
    sg_fold fold =
        fold_of(flight, flight->target + offset, flight->source + offset, chunk.end - chunk.start);
    begin_exchange(flight, true);
    add_chunks(flight, PACK, flight->source);
    add_terms(flight, &fold);
    const char *problem = transport->start(transport->self, &flight->transfer);
    if (!problem)
        problem = transport->wait(transport->self);
    if (problem)
        return problem;
    apply_fold(site, &fold);

    begin_exchange(flight, flight->move->blocking);
    for (int i = 0; i < flight->move->peer_count; i++)
        add_parcel(flight, PACK, i, fold.target, fold.count);
    add_chunks(flight, UNPACK, flight->target);
    return transport->start(transport->self, &flight->transfer);
}

static void run_alone(const Flight *flight, const Site *site) {
    const MovePart *move = flight->move;
    const sg_operand *to = &move->to->shard;
    if (move->own.count < to->numel)
        site->transport.device->fill(site->transport.self, flight->target, to->numel,
                                     move->element_size,
                                     sg_identity_bits(to->dtype, sg_pending_reduction(to)));
    copy_share(flight, site, 0, DIRECT);
    sg_fold scaling = fold_of(flight, flight->target, flight->target, to->numel);
    if (scaling.multiplier != scaling.divisor)
        apply_fold(site, &scaling);
}

static const char *start_exchange(Flight *flight, const Site *site) {
    const MovePart *move = flight->move;
    begin_exchange(flight, flight->move->blocking);
    add_sends(flight, site);
    if (move->reduction) {
        sg_fold fold = scatter_fold(flight);
        add_terms(flight, &fold);
    } else {
        add_receives(flight);
    }
    const char *problem = site->transport.start(site->transport.self, &flight->transfer);
    if (!problem && !(move->reduction && move->own.is_packed))
        copy_share(flight, site, move->own_index, DIRECT);
    return problem;
}

const char *sg_flight_start(Flight *flight, const Site *site) {
    const MovePart *move = flight->move;
    if (move_is_alone(move)) {
        run_alone(flight, site);
        return NULL;
    }
    if (move->collective.kind == SG_EXCHANGE)
        return move->kind == SG_ALL_REDUCE ? start_all_reduce(flight, site)
                                           : start_exchange(flight, site);
    flight->transfer = move->collective;
    flight->transfer.group = move->group;
    flight->transfer.source = flight->source;
    flight->transfer.target = flight->target;
    return site->transport.start(site->transport.self, &flight->transfer);
}

const char *sg_flight_finish(const Flight *flight, const Site *site) {
    const MovePart *move = flight->move;
    const char *problem = site->transport.wait(site->transport.self);
    if (problem || flight->transfer.kind != SG_EXCHANGE || move->kind == SG_ALL_REDUCE)
        return problem;
    if (move->reduction) {
        sg_fold fold = scatter_fold(flight);
        apply_fold(site, &fold);
        return NULL;
    }
    for (int i = 0; i < move->peer_count; i++)
        if (!move->receives[i].is_packed)
            copy_share(flight, site, i, UNPACK);
    return NULL;
}
