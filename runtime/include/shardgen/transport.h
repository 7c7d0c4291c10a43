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
    SG_MAX_IN_FLIGHT = 128,    // moves under way; a bucket counts as one
    SG_MAX_SCRATCH = 32 << 20, // bytes that a move, or a bucket, packs or reduces in at once
    SG_AGREE_COUNT = 3,
};

#define SG_LEFT ((uint64_t)1 << 63) // see `leave`

// A message.
typedef struct sg_parcel {
    int peer; // never this rank
    void *data;
    size_t bytes; // never 0
    int key;      // the peer's in the transfer's `group`, if that is not NULL
} sg_parcel;

// One round of one move. Ranks start their transfers in the same order, so messages between two of
// them match in order. All ranks start equally many, some perhaps empty, unless the plan has a
// pipeline or a size with `per`, or the transport offers collectives.
typedef struct sg_transfer {
    sg_move_kind kind; // SG_EXCHANGE, or a collective that the transport offers
    bool blocking;     // `wait` follows at once, so `start` may do all the work

    // An exchange has at most one message to and one from each peer.
    const sg_parcel *sends, *receives;
    int send_count, receive_count;

    // A collective. `count` is the elements of one rank's shard: for a gather, before it; for a
    // reduction, after it. The buffers do not overlap, but see `reduces_in_place`.
    void *group; // from `split`; NULL: all ranks, in order. With `fork`, an exchange has one too.
    int group_size;
    const void *source;
    void *target;
    int64_t count;
    sg_dtype dtype;
    sg_reduction reduction;

    // The next transfer is of the same bucket and round. With `fork`, they may be launched as one.
    bool has_more;

    // See `progress`.
    int tag;
    int *pending;
} sg_transfer;

// It joins exactly the ranks of the mesh, numbered from 0 in the order of their global ranks.
typedef struct sg_transport {
    void *self; // the first argument of each function
    int rank, size;
    const sg_device *device; // NULL: buffers are in host memory

    // Replaces each value, in host memory, with the largest that any rank has, and blocks for it.
    const char *(*agree)(void *self, uint64_t values[SG_AGREE_COUNT]);

    // `transfer` and its buffers stay as they are until `wait`, which ends the oldest transfer.
    // After an error, neither is called again. Unless there is `progress`, each `start` has its
    // `wait` at once, and unless there is that or `fork`, no move runs behind ops.
    const char *(*start)(void *self, const sg_transfer *transfer);
    const char *(*wait)(void *self);

    // Whether to get this all-gather, reduce-scatter or all-reduce as such, and not as exchanges.
    // It is asked only about even shards, before `group` and the buffers are known. An all-reduce
    // must give every rank the same bits.
    bool (*offers)(void *self, const sg_transfer *transfer);

    // With `offers` or `fork`: all ranks call `split` together at set-up, as they would
    // MPI_Comm_split(). The transport owns the group; `key` is this rank's index in it. With
    // `fork`, a `color` of -1 leaves this rank out.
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

    // Takes the place of `wait`, so that transfers end in any order. `start` then waits for no peer
    // and keeps no pointer to the transfer or its lists; messages match in order only among those
    // of one `tag`. It adds to `*pending`, and this call takes that off again as they are sent and
    // received. With `waits` it returns once some count is 0 again, and otherwise at once.
    const char *(*progress)(void *self, bool waits);

    // Or, for a device on which transfers are only queued: after `fork`, they and the device's work
    // go on a stream that `group` has to itself, to start once model code's stream gets this far.
    // `record` ends that, and `join` makes model code's stream wait for all that came before it.
    // Events are numbered below SG_MAX_IN_FLIGHT.
    const char *(*fork)(void *self, void *group);
    const char *(*record)(void *self, int event);
    const char *(*join)(void *self, int event);

    bool reduces_in_place; // an all-reduce that it offers may have its source as its target
    size_t
        scratch_limit; // of a round, up to SG_MAX_SCRATCH, and alike on all ranks; 0: the default
} sg_transport;

#ifdef __cplusplus
}
#endif
#endif
