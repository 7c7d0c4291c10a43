// How a move is carried out, in the order that its parts are worked out:
//
//   MoveSpec     what follows from the tables, and is the same on all ranks   move_spec.c
//   MovePart     one rank's peers, at set-up                                  move_peers.c
//                and what it sends to each, at the sizes that are bound       move_shares.c
//   MoveTask     the rounds of one move, on its buffers                       move_rounds.c
//                or of a small one in a large group                           move_tree.c
//   MoveRequest  a move under way, or a bucket of them                        move_request.c
//
// A move whose sizes come from the data has its rounds in routing.c.
#pragma once

#include "host.h"
#include "move_spec.h"
#include "partial.h"
#include "pool.h"
#include "region.h"
#include "shard_type.h"

// The moves among one set of ranks. Like those on a CUDA stream, they send their messages in the
// order that they started, and never wait for the moves of another channel.
typedef struct Channel {
    const struct MovePart *move; // any of them; NULL: all ranks
    int tag;
    bool needs_group;
    void *group;              // the transport's
    unsigned started, posted; // requests; and those of them that have started their last round
    struct Channel *next;
} Channel;

// A rank's means of moving data.
typedef struct Communicator {
    sg_transport transport;      // its `device` is never NULL
    const int *addresses;        // the transport's rank at each mesh position; NULL: the same
    Channel world;               // the first of the channels
    sg_parcel *sends, *receives; // of the transfer being started
} Communicator;

// A host does best with rounds that stay in its caches, and a GPU with few launches.
static inline size_t scratch_limit(const Communicator *comm) {
    size_t limit = comm->transport.scratch_limit;
    if (!limit && comm->transport.device == &sg_host_device)
        return SG_MAX_SCRATCH / 4;
    return limit && limit < SG_MAX_SCRATCH ? limit : SG_MAX_SCRATCH;
}

typedef struct Peer {
    int address, position;
    int key;      // its index in the group
    int64_t need; // peers with the same need are sent the same elements
} Peer;

// The elements that go one way between this rank and a peer, or that it keeps.
typedef struct Share {
    int peer;
    sg_range elements; // of the region that the two shards have in common
    int64_t offset;    // in elements, of that region in this rank's shard; -1: not contiguous
    size_t staged;     // where each round's slice then lies in the scratch memory
    bool repeats;      // it is what the peer before is sent
    bool is_one_patch; // otherwise its patches are worked out each time
    Patch patch;
} Share;

// Alike steps share one.
typedef struct MovePart {
    MoveSpec spec;
    const ShardType *from, *to;
    int peer_count, own_index; // this rank is one of the peers
    Peer *peers;
    bool is_left_out; // of the group, and so its own only peer

    // It needs no transfer. One that is empty on this rank still counts for a plain transport.
    bool is_local;
    Contribution contribution; // the replica filters and the scale of any kind of move
    sg_reduction reduction;
    bool may_be_collective;
    Channel *channel;
    size_t scratch_capacity; // whatever sizes are bound

    // These follow the sizes that are bound.
    Share *sends, *receives, own; // only those that have elements are listed
    int send_count, receive_count;
    RoundPlan rounds;
    size_t scratch_bytes;   // of a round, on this rank
    sg_transfer collective; // of kind SG_EXCHANGE, unless the transport does this move as one

    struct MovePart *next;
} MovePart;

// NULL when memory runs out.
MovePart *sg_move_new(Pool *pool, const Communicator *comm, const sg_collective *row,
                      const ShardType *from, const ShardType *to);

// Works out what goes where, at the sizes that its shards now have.
void sg_move_bind(MovePart *move, const Communicator *comm);

// The region that one rank gives another, or itself.
typedef struct Overlap {
    int sender[SG_MAX_AXES], receiver[SG_MAX_AXES];
    Holding from, to;
    Region region;
} Overlap;

// With the peer at `index`: PACK for what it is sent, UNPACK for what it sends.
void sg_move_overlap(const MovePart *move, int index, Way way, Overlap *overlap);

// The elements of a share that go in one round.
sg_range sg_move_slice(const MovePart *move, const Share *share, int64_t round);

static inline sg_parcel message_for(const MovePart *move, int peer, void *data, size_t bytes) {
    return (sg_parcel){move->peers[peer].address, data, bytes, move->peers[peer].key};
}

// Copies what the rank's old and new shards have in common.
void sg_move_copy_own(const MovePart *move, const Communicator *comm, char *target,
                      const char *source);

// The one other term of a reduce-scatter can go where the result will.
static inline bool move_receives_in_place(const MovePart *move) {
    return move->spec.kind == SG_REDUCE_SCATTER && move->peer_count == 2 && move->own.offset >= 0;
}

typedef struct MoveTask {
    const MovePart *move;
    const char *source;
    char *target, *scratch;
    int64_t round_count;
    const struct Routing *routing; // of a routed move
    int microbatch;
} MoveTask;

typedef struct MoveRequest {
    MoveTask *tasks;
    int task_count;
    char *scratch;
    Channel *channel;
    unsigned turn; // among the channel's requests

    int first, end; // the tasks that are using the scratch memory
    int64_t round, round_count;
    int pending; // the transport's count of what is left of the round
} MoveRequest;

// Each of these that returns text returns NULL, or the transport's message.

void sg_task_run_locally(const MoveTask *task, const Communicator *comm);

// Whether the transport does it as one collective, in one round and no scratch memory.
bool sg_task_is_collective(const MoveTask *task, const Communicator *comm);

int64_t sg_task_round_count(const MoveTask *task, const Communicator *comm);

// Packs what a round sends, and fills in its transfer.
void sg_task_prepare(const MoveTask *task, Communicator *comm, int64_t round,
                     sg_transfer *transfer);

// Copies what the rank keeps, while the first round is under way.
void sg_task_copy_own(const MoveTask *task, const Communicator *comm);

// Unpacks or reduces what a round has brought.
void sg_task_complete(const MoveTask *task, const Communicator *comm, int64_t round);

// The same for a move that goes by the tree.
int64_t sg_tree_round_count(const MovePart *move);
void sg_tree_prepare(const MoveTask *task, Communicator *comm, int64_t round,
                     sg_transfer *transfer);
void sg_tree_complete(const MoveTask *task, const Communicator *comm, int64_t round);

// Of a request whose tasks have their moves and buffers.
void sg_request_init(MoveRequest *request, Communicator *comm, int task_count, char *scratch);

// Goes through its rounds until it is done, or would have to wait for `progress`.
const char *sg_request_advance(MoveRequest *request, Communicator *comm);

static inline bool request_is_done(const MoveRequest *request) {
    return request->first == request->task_count;
}

// Gives each of a list of moves its channel. False when memory runs out.
bool sg_channels_assign(Communicator *comm, MovePart *moves, Pool *pool);

// All ranks call it together.
const char *sg_channels_open(Communicator *comm);
void sg_channels_close(Communicator *comm);
