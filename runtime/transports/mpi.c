// Everything goes point to point. MPI's collectives cannot be called off when a rank fails, and its
// all-reduce need not give every rank the same bits.
//
// Messages between two ranks arrive in order, and every receive takes any tag. So a rank that stops
// sends STOP to all, which takes the place of whatever each next expects of it:
//
//     rank 0:  DATA  (fails)  STOP        receives and drops messages until all have sent STOP,
//     rank 1:  DATA   DATA          STOP  so that no send is left waiting for a receive.
#include "shardgen/mpi.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TAG_DATA, TAG_AGREE, TAG_LEAVE, TAG_STOP };

// MPI counts in int, so a larger parcel goes as a number of these, and then its remaining bytes.
enum { BULK_BYTES = 1 << 20 };

typedef enum MessageKind { RECEIVE, SEND } MessageKind;

// A ring of the requests under way, oldest first.
typedef struct Queue {
    MPI_Request *ring;
    size_t head, tail;
} Queue;

// The values to agree on, and then SG_LEFT plus a rank that has left, or 0.
typedef uint64_t Ballot[SG_AGREE_COUNT + 1];

typedef struct Mpi {
    sg_transport transport;
    MPI_Comm comm; // MPI_COMM_NULL once closed
    MPI_Datatype bulk;
    int finalizer; // the key of the attribute by which MPI_Finalize() closes it

    Queue queues[2];
    size_t capacity, ends[SG_MAX_IN_FLIGHT][2]; // of each ring; where each transfer's requests end
    unsigned started, finished;

    Ballot mine, theirs;
    uint64_t leaver; // from the last ballot, until this rank has left too
    int unheard;     // agreements that this rank left, whose ballots it has yet to receive

    bool has_stopped, is_cut_off;       // it has sent STOP; MPI failed at even that
    int stopped_peers;                  // whose STOP it has received
    char problem[MPI_MAX_ERROR_STRING]; // the first; it stays
    MPI_Request requests[];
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

static MPI_Request *request_at(const Mpi *mpi, MessageKind direction, size_t place) {
    return &mpi->queues[direction].ring[place & (mpi->capacity - 1)];
}

static bool post(Mpi *mpi, MessageKind direction, int tag, sg_parcel parcel) {
    size_t bulks = parcel.bytes > INT_MAX ? parcel.bytes / BULK_BYTES : 0;
    int counts[] = {(int)bulks, (int)(parcel.bytes - bulks * BULK_BYTES)};
    for (int rest = !bulks; rest < 2; rest++) {
        char *data = (char *)parcel.data + (rest ? bulks * BULK_BYTES : 0);
        MPI_Datatype type = rest ? MPI_BYTE : mpi->bulk;
        MPI_Request *request = request_at(mpi, direction, mpi->queues[direction].tail);
        if (*mpi->problem ||
            !check(mpi, direction == SEND ? MPI_Isend(data, counts[rest], type, parcel.peer, tag,
                                                      mpi->comm, request)
                                          : MPI_Irecv(data, counts[rest], type, parcel.peer,
                                                      MPI_ANY_TAG, mpi->comm, request)))
            return false;
        mpi->queues[direction].tail++;
    }
    return true;
}

// An empty message, for which nothing waits.
static bool notify(Mpi *mpi, int peer, int tag) {
    MPI_Request request;
    return check(mpi, MPI_Isend(NULL, 0, MPI_BYTE, peer, tag, mpi->comm, &request)) &&
           check(mpi, MPI_Request_free(&request));
}

// One at a time, since after a peer's STOP no other receive from it would end.
static bool await_receive(Mpi *mpi, int tag, MPI_Status *status) {
    size_t *head = &mpi->queues[RECEIVE].head;
    if (*mpi->problem || !check(mpi, MPI_Wait(request_at(mpi, RECEIVE, *head), status)))
        return false;
    ++*head;
    mpi->stopped_peers += status->MPI_TAG == TAG_STOP;
    if (status->MPI_TAG == tag || (status->MPI_TAG == TAG_LEAVE && tag == TAG_AGREE))
        return true;
    return fail(mpi, status->MPI_TAG == TAG_STOP ? "has stopped" : "is not at the same point",
                status->MPI_SOURCE);
}

static void await_sends(Mpi *mpi, size_t end) {
    size_t *head = &mpi->queues[SEND].head;
    while (*head != end && !*mpi->problem &&
           check(mpi, MPI_Wait(request_at(mpi, SEND, *head), MPI_STATUS_IGNORE)))
        ++*head;
}

static int peer_at(const Mpi *mpi, int64_t distance) {
    return (int)((mpi->transport.rank + distance + mpi->transport.size) % mpi->transport.size);
}

static bool receive_ballot(Mpi *mpi, int64_t distance) {
    MPI_Status status;
    sg_parcel parcel = {peer_at(mpi, -distance), mpi->theirs, sizeof(Ballot)};
    if (!post(mpi, RECEIVE, TAG_AGREE, parcel) || !await_receive(mpi, TAG_AGREE, &status))
        return false;
    if (status.MPI_TAG == TAG_LEAVE)
        memcpy(mpi->theirs, (Ballot){[SG_AGREE_COUNT] = SG_LEFT + (uint64_t)parcel.peer},
               sizeof(Ballot));
    return true;
}

static void catch_up(Mpi *mpi) {
    for (; mpi->unheard; mpi->unheard--)
        for (int64_t distance = 1; distance < mpi->transport.size; distance *= 2)
            receive_ballot(mpi, distance);
}

// By dissemination: each rank passes the largest values so far to those 1, 2, 4... after it.
static const char *mpi_agree(void *self, uint64_t values[SG_AGREE_COUNT]) {
    Mpi *mpi = self;
    catch_up(mpi);
    if (!mpi->leaver && !*mpi->problem) {
        memcpy(mpi->mine, (Ballot){values[0], values[1], values[2]}, sizeof(Ballot));
        for (int64_t distance = 1; distance < mpi->transport.size; distance *= 2) {
            post(mpi, SEND, TAG_AGREE,
                 (sg_parcel){peer_at(mpi, distance), mpi->mine, sizeof(Ballot)});
            receive_ballot(mpi, distance);
            await_sends(mpi, mpi->queues[SEND].tail);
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
        notify(mpi, peer_at(mpi, distance), TAG_LEAVE);
    mpi->unheard++;
    return problem_of(mpi);
}

static const char *mpi_start(void *self, const sg_transfer *transfer) {
    Mpi *mpi = self;
    catch_up(mpi);
    for (int i = 0; i < transfer->send_count; i++)
        post(mpi, SEND, TAG_DATA, transfer->sends[i]);
    for (int i = 0; i < transfer->receive_count; i++)
        post(mpi, RECEIVE, TAG_DATA, transfer->receives[i]);
    size_t *ends = mpi->ends[mpi->started++ % SG_MAX_IN_FLIGHT];
    ends[RECEIVE] = mpi->queues[RECEIVE].tail;
    ends[SEND] = mpi->queues[SEND].tail;
    return problem_of(mpi);
}

static const char *mpi_wait(void *self) {
    Mpi *mpi = self;
    const size_t *ends = mpi->ends[mpi->finished++ % SG_MAX_IN_FLIGHT];
    MPI_Status status;
    while (mpi->queues[RECEIVE].head != ends[RECEIVE] && await_receive(mpi, TAG_DATA, &status))
        ;
    await_sends(mpi, ends[SEND]);
    return problem_of(mpi);
}

// The newest first, lest a message go to the smaller buffer of a later receive.
static void cancel_receives(Mpi *mpi) {
    for (Queue *queue = &mpi->queues[RECEIVE]; queue->tail != queue->head;) {
        MPI_Request *request = request_at(mpi, RECEIVE, --queue->tail);
        MPI_Status status;
        int is_cancelled;
        if (*request != MPI_REQUEST_NULL && !MPI_Cancel(request) && !MPI_Wait(request, &status) &&
            !MPI_Test_cancelled(&status, &is_cancelled) && !is_cancelled)
            mpi->stopped_peers += status.MPI_TAG == TAG_STOP;
    }
}

static bool drop_message(Mpi *mpi) {
    MPI_Status status;
    int count;
    if (MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, mpi->comm, &status) ||
        MPI_Get_count(&status, MPI_BYTE, &count))
        return false;
    bool is_bulk = count == MPI_UNDEFINED;
    if (is_bulk && MPI_Get_count(&status, mpi->bulk, &count))
        return false;
    // Without room, the receive is an error that still takes the message.
    void *sink = count ? malloc((size_t)count * (is_bulk ? BULK_BYTES : 1)) : NULL;
    MPI_Recv(sink, sink ? count : 0, is_bulk ? mpi->bulk : MPI_BYTE, status.MPI_SOURCE,
             status.MPI_TAG, mpi->comm, MPI_STATUS_IGNORE);
    free(sink);
    mpi->stopped_peers += status.MPI_TAG == TAG_STOP;
    return true;
}

static void mpi_revoke(void *self, bool may_wait) {
    Mpi *mpi = self;
    fail(mpi, "has stopped", mpi->transport.rank);
    for (int distance = 1; !mpi->has_stopped && distance < mpi->transport.size; distance++)
        mpi->is_cut_off |= !notify(mpi, peer_at(mpi, distance), TAG_STOP);
    mpi->has_stopped = true;
    if (!may_wait || mpi->comm == MPI_COMM_NULL)
        return;
    cancel_receives(mpi);
    while (!mpi->is_cut_off && mpi->stopped_peers < mpi->transport.size - 1)
        mpi->is_cut_off = !drop_message(mpi);
    for (Queue *sends = &mpi->queues[SEND]; !mpi->is_cut_off && sends->head != sends->tail;)
        MPI_Wait(request_at(mpi, SEND, sends->head++), MPI_STATUS_IGNORE);
}

// MPI calls it as the attribute is deleted: by sg_mpi_destroy(), or else by MPI_Finalize().
static int close_transport(MPI_Comm holder, int key, void *self, void *unused) {
    (void)holder, (void)key, (void)unused;
    Mpi *mpi = self;
    mpi_revoke(mpi, true);
    MPI_Type_free(&mpi->bulk);
    MPI_Comm_free(&mpi->comm);
    return MPI_Comm_free_keyval(&mpi->finalizer);
}

static Mpi *new_transport(MPI_Comm own, int rank, int size) {
    size_t capacity = 1;
    while (capacity < (size_t)size * 2 * SG_MAX_IN_FLIGHT)
        capacity *= 2;
    Mpi *mpi = malloc(sizeof *mpi + 2 * capacity * sizeof(MPI_Request));
    if (mpi)
        *mpi = (Mpi){.transport = {mpi, rank, size, NULL, mpi_agree, mpi_start, mpi_wait,
                                   .leave = mpi_leave, .revoke = mpi_revoke},
                     .comm = own,
                     .queues = {{.ring = mpi->requests}, {.ring = mpi->requests + capacity}},
                     .capacity = capacity};
    return mpi;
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
    } else {
        sg_error_set(error, mpi ? SG_ERROR_PEER : SG_ERROR_MEMORY, "rank %d ran out of memory",
                     lacking);
    }
    MPI_Comm_free(&own);
    free(mpi);
    return NULL;
}

void sg_mpi_destroy(sg_transport *transport) {
    Mpi *mpi = transport ? transport->self : NULL;
    if (mpi && mpi->comm != MPI_COMM_NULL)
        MPI_Comm_delete_attr(MPI_COMM_SELF, mpi->finalizer);
    free(mpi);
}
