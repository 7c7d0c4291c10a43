// How ranks reach each other. Implement `agree`, `start` and `wait` for a transport of your own;
// the rest is optional. Functions return NULL, or a message that says what failed.
#ifndef SHARDGEN_TRANSPORT_H
#define SHARDGEN_TRANSPORT_H

#include "shardgen/device.h"
#include "shardgen/plan.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    SG_MAX_IN_FLIGHT = 4, // transfers started and not yet waited for
    SG_AGREE_COUNT = 3,
};

#define SG_LEFT ((uint64_t)1 << 63) // see `leave`

typedef struct sg_parcel {
    int peer; // never this rank
    void *data;
    size_t bytes; // never 0
} sg_parcel;

// Ranks start their transfers in the same order, so parcels between two of them match in order.
// Unless the transport offers collectives, all ranks start equally many, some perhaps empty.
typedef struct sg_transfer {
    sg_move_kind kind; // SG_EXCHANGE, or a collective that the transport offers
    bool blocking;     // the wait follows at once, on every rank; `start` may do all the work

    // An exchange has at most one parcel to and one from each peer.
    const sg_parcel *sends, *receives;
    int send_count, receive_count;

    // A collective. `count` is the elements of one rank's shard: for a gather, before it; for a
    // reduction, after it. The buffers do not overlap.
    void *group; // from `split`; NULL: all ranks, in order
    int group_size;
    const void *source;
    void *target;
    int64_t count;
    sg_dtype dtype;
    sg_reduction reduction;
} sg_transfer;

// It joins exactly the ranks of the mesh, numbered from 0 in the order of their global ranks.
typedef struct sg_transport {
    void *self; // the first argument of each function
    int rank, size;
    const sg_device *device; // NULL: buffers are in host memory

    // Replaces each value, in host memory, with the largest that any rank has, and blocks for it.
    const char *(*agree)(void *self, uint64_t values[SG_AGREE_COUNT]);

    // `transfer` and its buffers stay as they are until `wait`, which ends the oldest transfer.
    // After an error, neither is called again.
    const char *(*start)(void *self, const sg_transfer *transfer);
    const char *(*wait)(void *self);

    // Whether to get this all-gather, reduce-scatter or all-reduce as such, and not as exchanges.
    // It is asked only about even shards, before `group` and the buffers are known. An all-reduce
    // must give every rank the same bits.
    bool (*offers)(void *self, const sg_transfer *transfer);

    // With `offers`: all ranks call `split` together at set-up, as they would MPI_Comm_split().
    // The transport owns the group; `key` is this rank's index in it.
    const char *(*split)(void *self, int color, int key, void **group);
    void (*release)(void *self, void *group);

    // This rank has destroyed a context. It does not wait; on a rank that has left fewer times than
    // another, `agree` gives SG_LEFT plus the other's rank as its first value. Without `leave`,
    // sg_destroy() stays in `agree` until all ranks are in sg_destroy().
    const char *(*leave)(void *self);

    // Follows any error, perhaps more than once. It makes the calls of all ranks fail, and ends
    // this rank's transfers, whose buffers may be freed next. With `may_wait` the others have a run
    // to finish, so each will come here too; without, no transfer is under way or yet to come.
    void (*revoke)(void *self, bool may_wait);
} sg_transport;

#ifdef __cplusplus
}
#endif
#endif
