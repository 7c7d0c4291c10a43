// Everything goes point to point. MPI's collectives cannot be called off when a rank fails, and its
// all-reduce need not give every rank the same bits.
//
// A rank that stops sends every other a STOP, with the count of all the messages that it has sent
// it. Each rank keeps a receive for STOP among those that it waits for, so it learns at once that a
// message will never come, and goes on if the stopped rank owes it none:
//
//     rank 0:  DATA  (fails)  STOP(1)        Then each receives and drops messages until it has had
//     rank 1:  DATA   DATA          STOP(2)  all, so that no send is left waiting for a receive.
#include "shardgen/mpi.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TAG_AGREE, TAG_STOP, TAG_DATA }; // and up, for the transfers' own tags

// MPI counts in int, so a larger message goes as a number of these, and then its remaining bytes.
enum { BULK_BYTES = 1 << 20 };

typedef enum MessageKind { RECEIVE, SEND } MessageKind;

typedef struct Posting {
    MessageKind kind;
    int *pending; // NULL: nothing waits for it
} Posting;

typedef struct Stop {
    int64_t rank, sent;
    int64_t has_failed; // perhaps within a move, where counts cannot tell what will come
} Stop;

typedef struct MpiPeer {
    Stop stop;             // for it; `sent` is kept up to date
    int64_t expected, all; // the receives posted for it; and `sent` from its STOP
} MpiPeer;

// The values to agree on, and then SG_LEFT plus a rank that has left, or 0.
typedef uint64_t Ballot[SG_AGREE_COUNT + 1];

typedef struct Mpi {
    sg_transport transport;
    MPI_Comm comm; // MPI_COMM_NULL once closed
    MPI_Datatype bulk;
    int finalizer; // the key of the attribute by which MPI_Finalize() closes it

    // What is under way, oldest first, and room for what MPI says of it.
    MPI_Request *requests;
    Posting *postings;
    MPI_Status *statuses;
    int *indices, count, capacity;
    int pending; // of an agreement, or of the transfers that `wait` ends

    Ballot mine, theirs, leaving;
    uint64_t leaver; // from the last ballot, until this rank has left too
    int unheard;     // agreements that this rank left, whose ballots it has yet to receive

    Stop heard;
    int listening;                      // 1 while a receive for `heard` is posted
    int stopped_peers, failed_peer;     // whose STOP it has received; the first that failed, or -1
    int64_t owed;                       // the messages that they sent, less the receives posted
    bool has_stopped, is_cut_off;       // it has sent STOP; MPI failed at even that
    char problem[MPI_MAX_ERROR_STRING]; // the first; it stays
    MpiPeer peers[];
} Mpi;

static const char *problem_of(const Mpi *mpi) {
    return *mpi->problem ? mpi->problem : NULL;
}

static bool fail(Mpi *mpi, const char *what, int rank) {
    if (!*mpi->problem)
        snprintf(mpi->problem, sizeof mpi->problem, "rank %d %s", rank, what);
    return false;
}

static bool check(Mpi *mpi, int code) {
    int length;
    if (code != MPI_SUCCESS && !*mpi->problem && MPI_Error_string(code, mpi->problem, &length))
        fail(mpi, "had an error in MPI", mpi->transport.rank);
    return code == MPI_SUCCESS;
}

#define GROW(array, capacity, grown)                                                               \
    (((grown) = realloc(array, (size_t)(capacity) * sizeof *(array))) && ((array) = (grown)))

static bool reserve(Mpi *mpi, int count) {
    void *grown;
    if (count <= mpi->capacity)
        return true;
    if (!GROW(mpi->requests, 2 * count, grown) || !GROW(mpi->postings, 2 * count, grown) ||
        !GROW(mpi->statuses, 2 * count, grown) || !GROW(mpi->indices, 2 * count, grown))
        return fail(mpi, "ran out of memory", mpi->transport.rank);
    mpi->capacity = 2 * count;
    return true;
}

// There is always room left for a STOP to each peer.
static bool post_message(Mpi *mpi, Posting posting, void *data, int count, MPI_Datatype type,
                         int peer, int tag) {
    bool is_stop = tag == TAG_STOP && posting.kind == SEND;
    if (!is_stop && (*mpi->problem || !reserve(mpi, mpi->count + mpi->transport.size)))
        return false;
    MPI_Request *request = &mpi->requests[mpi->count];
    if (!check(mpi, posting.kind == SEND
                        ? MPI_Isend(data, count, type, peer, tag, mpi->comm, request)
                        : MPI_Irecv(data, count, type, peer, tag, mpi->comm, request)))
        return false;
    mpi->postings[mpi->count++] = posting;
    if (posting.pending)
        ++*posting.pending;
    return true;
}

static bool check_will_send(Mpi *mpi, int peer) {
    return mpi->peers[peer].expected <= mpi->peers[peer].all || fail(mpi, "has stopped", peer);
}

static void post(Mpi *mpi, Posting posting, int tag, sg_parcel parcel) {
    size_t bulks = parcel.bytes > INT_MAX ? parcel.bytes / BULK_BYTES : 0;
    int counts[] = {(int)bulks, (int)(parcel.bytes - bulks * BULK_BYTES)};
    MpiPeer *peer = &mpi->peers[parcel.peer];
    for (int rest = !bulks; rest < 2; rest++) {
        if (!post_message(mpi, posting, (char *)parcel.data + (rest ? bulks * BULK_BYTES : 0),
                          counts[rest], rest ? MPI_BYTE : mpi->bulk, parcel.peer, tag))
            return;
        peer->stop.sent += posting.kind == SEND;
        peer->expected += posting.kind == RECEIVE;
        mpi->owed -= posting.kind == RECEIVE;
    }
    check_will_send(mpi, parcel.peer);
}

static void note_stop(Mpi *mpi) {
    int peer = (int)mpi->heard.rank;
    mpi->stopped_peers++;
    mpi->owed += mpi->peers[peer].all = mpi->heard.sent;
    if (mpi->heard.has_failed && mpi->failed_peer < 0)
        mpi->failed_peer = peer;
    check_will_send(mpi, peer);
}

// Takes the requests that have ended off the list. True if that ended all of something.
static bool poll_requests(Mpi *mpi, bool waits) {
    int ended = 0, kept = 0;
    if (!mpi->listening)
        post_message(mpi, (Posting){RECEIVE, &mpi->listening}, &mpi->heard, sizeof(Stop), MPI_BYTE,
                     MPI_ANY_SOURCE, TAG_STOP);
    if (*mpi->problem)
        return false;
    int code = (waits ? MPI_Waitsome : MPI_Testsome)(mpi->count, mpi->requests, &ended,
                                                     mpi->indices, mpi->statuses);
    for (int i = 0; code == MPI_ERR_IN_STATUS && i < ended; i++)
        check(mpi, mpi->statuses[i].MPI_ERROR);
    check(mpi, code);
    bool is_over = false;
    for (int i = 0; ended && i < mpi->count; i++) {
        int *pending = mpi->postings[i].pending;
        if (mpi->requests[i] != MPI_REQUEST_NULL) {
            mpi->requests[kept] = mpi->requests[i];
            mpi->postings[kept++] = mpi->postings[i];
        } else if (pending == &mpi->listening) {
            mpi->listening = 0;
            note_stop(mpi);
        } else if (pending) {
            is_over |= !--*pending;
        }
    }
    mpi->count = ended ? kept : mpi->count;
    return is_over;
}

static const char *mpi_progress(void *self, bool waits) {
    Mpi *mpi = self;
    do {
        if (mpi->failed_peer >= 0)
            fail(mpi, "has stopped", mpi->failed_peer);
    } while (!poll_requests(mpi, waits) && waits && !*mpi->problem);
    return problem_of(mpi);
}

static const char *mpi_wait(void *self) {
    Mpi *mpi = self;
    while (mpi->pending && !mpi_progress(mpi, true))
        ;
    return problem_of(mpi);
}

static int peer_at(const Mpi *mpi, int64_t distance) {
    return (int)((mpi->transport.rank + distance + mpi->transport.size) % mpi->transport.size);
}

// A peer that failed after its part in this agreement does not fail it.
static void receive_ballot(Mpi *mpi, int64_t distance) {
    post(mpi, (Posting){RECEIVE, &mpi->pending}, TAG_AGREE,
         (sg_parcel){peer_at(mpi, -distance), mpi->theirs, .bytes = sizeof(Ballot)});
    while (mpi->pending && !*mpi->problem)
        poll_requests(mpi, true);
}

static void send_ballot(Mpi *mpi, int64_t distance, Ballot ballot, int *pending) {
    post(mpi, (Posting){SEND, pending}, TAG_AGREE,
         (sg_parcel){peer_at(mpi, distance), ballot, .bytes = sizeof(Ballot)});
}

// By dissemination: each rank passes the largest values so far to those 1, 2, 4... after it.
static const char *mpi_agree(void *self, uint64_t values[SG_AGREE_COUNT]) {
    Mpi *mpi = self;
    for (; mpi->unheard; mpi->unheard--)
        for (int64_t distance = 1; distance < mpi->transport.size; distance *= 2)
            receive_ballot(mpi, distance);
    if (!mpi->leaver && !*mpi->problem) {
        memcpy(mpi->mine, (Ballot){values[0], values[1], values[2]}, sizeof(Ballot));
        for (int64_t distance = 1; distance < mpi->transport.size; distance *= 2) {
            send_ballot(mpi, distance, mpi->mine, &mpi->pending);
            receive_ballot(mpi, distance);
            if (*mpi->problem)
                return mpi->problem;
            for (int i = 0; i <= SG_AGREE_COUNT; i++)
                mpi->mine[i] = mpi->theirs[i] > mpi->mine[i] ? mpi->theirs[i] : mpi->mine[i];
        }
        memcpy(values, mpi->mine, SG_AGREE_COUNT * sizeof *values);
        mpi->leaver = mpi->mine[SG_AGREE_COUNT];
    }
    values[0] = mpi->leaver ? mpi->leaver : values[0];
    return problem_of(mpi);
}

// It plays this rank's part in the next agreement at once, as nothing that it would pass on
// matters. If the rank has been through that agreement already, it is now level with the one that
// left first.
static const char *mpi_leave(void *self) {
    Mpi *mpi = self;
    if (mpi->leaver || *mpi->problem) {
        mpi->leaver = 0;
        return problem_of(mpi);
    }
    for (int64_t distance = 1; distance < mpi->transport.size; distance *= 2)
        send_ballot(mpi, distance, mpi->leaving, NULL);
    mpi->unheard++;
    return problem_of(mpi);
}

static const char *mpi_start(void *self, const sg_transfer *transfer) {
    Mpi *mpi = self;
    int *pending = transfer->pending ? transfer->pending : &mpi->pending;
    for (int i = 0; i < transfer->send_count; i++)
        post(mpi, (Posting){SEND, pending}, TAG_DATA + transfer->tag, transfer->sends[i]);
    for (int i = 0; i < transfer->receive_count; i++)
        post(mpi, (Posting){RECEIVE, pending}, TAG_DATA + transfer->tag, transfer->receives[i]);
    return problem_of(mpi);
}

// The newest first, lest a message go to the smaller buffer of a later receive.
static void cancel_receives(Mpi *mpi) {
    for (int i = mpi->count - 1; i >= 0; i--) {
        MPI_Status status;
        int is_cancelled;
        if (mpi->postings[i].kind == SEND || mpi->requests[i] == MPI_REQUEST_NULL)
            continue;
        if (MPI_Cancel(&mpi->requests[i]) || MPI_Wait(&mpi->requests[i], &status) ||
            MPI_Test_cancelled(&status, &is_cancelled))
            mpi->is_cut_off = true;
        else if (mpi->postings[i].pending != &mpi->listening)
            mpi->owed += is_cancelled != 0;
        else if (!is_cancelled)
            note_stop(mpi);
    }
}

static bool drop_message(Mpi *mpi) {
    MPI_Status status;
    int count;
    if (MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, mpi->comm, &status) ||
        MPI_Get_count(&status, MPI_BYTE, &count))
        return false;
    if (status.MPI_TAG == TAG_STOP) {
        if (MPI_Recv(&mpi->heard, count, MPI_BYTE, status.MPI_SOURCE, TAG_STOP, mpi->comm, &status))
            return false;
        note_stop(mpi);
        return true;
    }
    bool is_bulk = count == MPI_UNDEFINED;
    if (is_bulk && MPI_Get_count(&status, mpi->bulk, &count))
        return false;
    // Without room, the receive is an error that still takes the message.
    void *sink = count ? malloc((size_t)count * (is_bulk ? BULK_BYTES : 1)) : NULL;
    MPI_Recv(sink, sink ? count : 0, is_bulk ? mpi->bulk : MPI_BYTE, status.MPI_SOURCE,
             status.MPI_TAG, mpi->comm, MPI_STATUS_IGNORE);
    free(sink);
    mpi->owed--;
    return true;
}

static void stop_sending(Mpi *mpi, bool has_failed, bool may_wait) {
    fail(mpi, "has stopped", mpi->transport.rank);
    for (int distance = 1; !mpi->has_stopped && distance < mpi->transport.size; distance++) {
        Stop *stop = &mpi->peers[peer_at(mpi, distance)].stop;
        stop->has_failed = has_failed;
        mpi->is_cut_off |= !post_message(mpi, (Posting){SEND, NULL}, stop, sizeof *stop, MPI_BYTE,
                                         peer_at(mpi, distance), TAG_STOP);
    }
    mpi->has_stopped = true;
    if (!may_wait || mpi->comm == MPI_COMM_NULL)
        return;
    cancel_receives(mpi);
    while (!mpi->is_cut_off && (mpi->stopped_peers < mpi->transport.size - 1 || mpi->owed > 0))
        mpi->is_cut_off = !drop_message(mpi);
    if (!mpi->is_cut_off)
        MPI_Waitall(mpi->count, mpi->requests, mpi->statuses);
}

static void mpi_revoke(void *self, bool may_wait) {
    stop_sending(self, true, may_wait);
}

// MPI calls it as the attribute is deleted: by sg_mpi_destroy(), or else by MPI_Finalize().
static int close_transport(MPI_Comm holder, int key, void *self, void *unused) {
    (void)holder, (void)key, (void)unused;
    Mpi *mpi = self;
    stop_sending(mpi, false, true);
    MPI_Type_free(&mpi->bulk);
    MPI_Comm_free(&mpi->comm);
    return MPI_Comm_free_keyval(&mpi->finalizer);
}

static void free_transport(Mpi *mpi) {
    if (!mpi)
        return;
    free(mpi->requests);
    free(mpi->postings);
    free(mpi->statuses);
    free(mpi->indices);
    free(mpi);
}

static Mpi *new_transport(MPI_Comm own, int rank, int size) {
    Mpi *mpi = malloc(sizeof *mpi + (size_t)size * sizeof(MpiPeer));
    if (!mpi)
        return NULL;
    *mpi = (Mpi){.transport = {mpi, rank, size, NULL, mpi_agree, mpi_start, mpi_wait,
                               .leave = mpi_leave, .revoke = mpi_revoke, .progress = mpi_progress},
                 .comm = own,
                 .leaving = {[SG_AGREE_COUNT] = SG_LEFT + (uint64_t)rank},
                 .failed_peer = -1};
    for (int i = 0; i < size; i++)
        mpi->peers[i] = (MpiPeer){.stop.rank = rank, .all = INT64_MAX};
    if (reserve(mpi, 2 * size))
        return mpi;
    free_transport(mpi);
    return NULL;
}

sg_transport *sg_mpi_create(MPI_Comm comm, sg_error *error) {
    int has_begun = 0, has_ended = 0, is_inter = 0;
    if (MPI_Initialized(&has_begun) || !has_begun || MPI_Finalized(&has_ended) || has_ended ||
        comm == MPI_COMM_NULL || MPI_Comm_test_inter(comm, &is_inter) || is_inter) {
        sg_error_set(error, SG_ERROR_USAGE,
                     "sg_mpi_create() needs an intracommunicator, after MPI_Init() and before "
                     "MPI_Finalize()");
        return NULL;
    }
    MPI_Comm own;
    int rank, size;
    if (MPI_Comm_dup(comm, &own) || MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN) ||
        MPI_Comm_rank(own, &rank) || MPI_Comm_size(own, &size)) {
        sg_error_set(error, SG_ERROR_TRANSPORT, "cannot duplicate the communicator");
        return NULL;
    }
    Mpi *mpi = new_transport(own, rank, size);
    int lacking = mpi ? -1 : rank;
    int code = MPI_Allreduce(MPI_IN_PLACE, &lacking, 1, MPI_INT, MPI_MAX, own);
    if (mpi && check(mpi, code) && lacking < 0 &&
        check(mpi, MPI_Type_contiguous(BULK_BYTES, MPI_BYTE, &mpi->bulk)) &&
        check(mpi, MPI_Type_commit(&mpi->bulk)) &&
        check(mpi, MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_transport, &mpi->finalizer,
                                          NULL)) &&
        check(mpi, MPI_Comm_set_attr(MPI_COMM_SELF, mpi->finalizer, mpi)))
        return &mpi->transport;
    if (mpi && *mpi->problem) {
        sg_error_set(error, SG_ERROR_TRANSPORT, "%s", mpi->problem);
        mpi_revoke(mpi, false);
        MPI_Waitall(mpi->count, mpi->requests, mpi->statuses);
    } else {
        sg_error_set(error, mpi ? SG_ERROR_PEER : SG_ERROR_MEMORY, "rank %d ran out of memory",
                     lacking);
    }
    MPI_Comm_free(&own);
    free_transport(mpi);
    return NULL;
}

void sg_mpi_destroy(sg_transport *transport) {
    Mpi *mpi = transport ? transport->self : NULL;
    if (mpi && mpi->comm != MPI_COMM_NULL)
        MPI_Comm_delete_attr(MPI_COMM_SELF, mpi->finalizer);
    free_transport(mpi);
}
