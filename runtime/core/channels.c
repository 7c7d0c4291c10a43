// Sorts a plan's moves into channels, by the ranks that take part. Every rank finds the same ones
// in the same order, since only the tables decide. A mesh of dp x tp x pp typically has one for dp,
// one for tp, and one for each pair of stages that exchange anything.
#include "move.h"

static bool same_ranks(const MoveSpec *a, const MoveSpec *b) {
    for (int axis = 0; axis < a->mesh->axis_count; axis++) {
        int ways = a->group.ways[axis];
        if ((ways > 1 || b->group.ways[axis] > 1) &&
            (ways != b->group.ways[axis] || a->group.stride[axis] != b->group.stride[axis]))
            return false;
        bool has_holders = a->from[axis].holders || b->from[axis].holders;
        for (int coord = 0; has_holders && coord < a->mesh->sizes[axis]; coord++)
            if (sg_takes_part(a, axis, coord) != sg_takes_part(b, axis, coord))
                return false;
    }
    return true;
}

// The world's group needs no splitting, if the transport numbers it as the mesh does.
static Channel *channel_of(Communicator *comm, const MovePart *move, Pool *pool) {
    Channel *last = &comm->world;
    if (move->spec.group_size == 1 ||
        (move->peer_count == comm->transport.size && !comm->addresses))
        return last;
    for (; last->next; last = last->next)
        if (same_ranks(&last->next->move->spec, &move->spec))
            return last->next;
    last->next = TAKE(pool, Channel, 1);
    if (last->next)
        *last->next = (Channel){move, .tag = last->tag + 1};
    return last->next;
}

bool sg_channels_assign(Communicator *comm, MovePart *moves, Pool *pool) {
    int most_peers = 0;
    for (MovePart *move = moves; move; move = move->next) {
        if (!(move->channel = channel_of(comm, move, pool)))
            return false;
        move->channel->needs_group |= move->may_be_collective || comm->transport.fork;
        most_peers = move->peer_count > most_peers ? move->peer_count : most_peers;
    }
    comm->sends = TAKE(pool, sg_parcel, most_peers);
    comm->receives = TAKE(pool, sg_parcel, most_peers);
    return comm->sends && comm->receives;
}

const char *sg_channels_open(Communicator *comm) {
    const char *problem = NULL;
    for (Channel *channel = comm->world.next; channel && !problem; channel = channel->next) {
        const MovePart *move = channel->move;
        const Peer *first = move->peers;
        while (first->key)
            first++;
        if (channel->needs_group)
            problem = comm->transport.split(comm->transport.self,
                                            move->is_left_out ? -1 : first->position,
                                            move->peers[move->own_index].key, &channel->group);
    }
    return problem;
}

void sg_channels_close(Communicator *comm) {
    for (const Channel *channel = comm->world.next; channel; channel = channel->next)
        if (channel->group)
            comm->transport.release(comm->transport.self, channel->group);
}
