// One rank's part in a move. Alike steps share one.
#pragma once

#include "form.h"
#include "partial.h"
#include "pool.h"
#include "region.h"
#include "shardgen/transport.h"

// A rank's means of moving data.
typedef struct Site {
    sg_transport transport; // its `device` is never NULL
    const int *addresses;   // the transport's rank at each mesh position; NULL: the same
} Site;

typedef struct Peer {
    int address, position;
    int64_t need; // peers with the same need are sent the same elements
} Peer;

// The elements that go one way between this rank and another.
typedef struct Share {
    int64_t count;
    bool is_one_patch; // otherwise its patches are worked out each time
    Patch patch;
    bool is_packed; // it lies in the buffer as it travels
    bool repeats;   // what the peer before is sent
    size_t staged;  // where it lies in the scratch memory otherwise
} Share;

typedef struct MovePart {
    sg_move_kind kind;
    const Form *from, *to;
    size_t element_size;
    int peer_count, own_index; // this rank is one of the peers
    Peer *peers;
    sg_group spread; // replicas that each send a slice of what a peer lacks
    Filling filling; // the sieves and the scale of any kind of move
    sg_reduction reduction;
    void *group;   // the transport's
    bool blocking; // it is waited for as soon as it starts
    bool may_be_collective;
    size_t scratch_capacity; // whatever sizes are bound

    // These follow the sizes that are bound.
    Share *sends, *receives, own;
    sg_transfer collective; // of kind SG_EXCHANGE, unless the transport does this move as one

    struct MovePart *next;
} MovePart;

// NULL when memory runs out.
MovePart *sg_move_new(Pool *pool, const Site *site, const sg_collective *row, const Form *from,
                      const Form *to, bool blocking);

// Room for the scratch memory of such a move on any rank and any transport, given room for its
// shards.
size_t sg_move_scratch(const sg_mesh *mesh, const sg_collective *row, const sg_placement *from,
                       const sg_placement *to, size_t from_bytes, size_t to_bytes);

// Works out what goes where, at the sizes of its forms. Returns the scratch memory that it takes.
size_t sg_move_bind(MovePart *move, const Site *site);

// The elements that one rank gives another, or itself.
typedef struct Meeting {
    int sender[SG_MAX_AXES], receiver[SG_MAX_AXES];
    Holding from, to;
    Region region;
} Meeting;

// With the peer at `index`: PACK for what it is sent, UNPACK for what it sends.
void sg_move_meet(const MovePart *move, int index, Way way, Meeting *meeting);

// An all-reduce gives each peer one chunk to reduce.
sg_range sg_move_chunk(const MovePart *move, int index);

// A move under way.
typedef struct Flight {
    const MovePart *move;
    const char *source;
    char *target, *scratch;
    sg_parcel *parcels; // room for two per peer
    sg_transfer transfer;
} Flight;

static inline bool move_is_alone(const MovePart *move) {
    return move->peer_count == 1;
}

// The one other term of a reduction can go where the result will.
static inline bool move_receives_in_place(const MovePart *move) {
    return move->peer_count == 2 && move->own.is_packed;
}

// Such a move waits for a transfer as it starts, so no other may be under way.
static inline bool move_has_two_rounds(const MovePart *move) {
    return move->kind == SG_ALL_REDUCE && move->collective.kind == SG_EXCHANGE;
}

// Each returns NULL, or the transport's message. A move that is alone needs no finishing.
const char *sg_flight_start(Flight *flight, const Site *site);
const char *sg_flight_finish(const Flight *flight, const Site *site);
