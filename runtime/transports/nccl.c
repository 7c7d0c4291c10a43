// NCCL's calls only queue work, and a stream that waits for a lost peer never ends. So every wait
// here is a loop that also watches all the communicators, and the clock. The transport talks on
// communicators of its own, since the one way to free such a stream is to abort them.
//
// NCCL runs the calls on one communicator one after another. So each group of ranks has its own
// communicator, and its own stream for the moves that run behind ops:
//
//     model code's stream    fork ... op ... op ... all-reduce on tp ... op ... join
//     the stream of dp          `-> pack, send and receive, reduce, record ----^
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for pthread_timedjoin_np
#include "shardgen/nccl.h"

#include "cuda_kernels.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum {
    DEFAULT_TIMEOUT = 600, // seconds, as in PyTorch
    CLOSING_SECONDS = 3,
};

typedef struct Group {
    ncclComm_t comm; // NULL once closed, and on a rank that the group leaves out
    cudaStream_t stream;
    pthread_t closer;
    bool is_closing;
    struct Group *next;
} Group;

typedef struct Nccl {
    sg_transport transport;
    ncclComm_t parent;            // the caller's
    Group *groups, *world;        // all that are open; and of those, the one of all ranks
    cudaStream_t stream, current; // model code's; and the one that work now goes on
    uint64_t *values;             // on the device, for `agree`
    const char *problem;          // the first; it stays
    double timeout;
    bool is_moving;   // a transfer has started since the stream was last seen idle
    bool is_grouping; // it is between ncclGroupStart() and ncclGroupEnd()
    cudaEvent_t forked, done[SG_MAX_IN_FLIGHT];
} Nccl;

static bool fail(Nccl *nccl, const char *problem) {
    nccl->problem = nccl->problem ? nccl->problem : problem;
    return false;
}

static bool cuda_ok(Nccl *nccl, cudaError_t error) {
    return error ? fail(nccl, cudaGetErrorString(error)) : !nccl->problem;
}

// A non-blocking communicator goes on with a call after it returns: see await_calls().
static bool nccl_ok(Nccl *nccl, ncclResult_t result) {
    return result && result != ncclInProgress ? fail(nccl, ncclGetErrorString(result))
                                              : !nccl->problem;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// NCCL tells no peer over NVLink that a rank has failed. Between runs, a peer may just be busy.
static bool has_time(Nccl *nccl, double since) {
    return !nccl->is_moving || now() - since < nccl->timeout ||
           fail(nccl, "timed out waiting for another rank");
}

static bool is_in_progress(Nccl *nccl, ncclComm_t comm) {
    ncclResult_t state = ncclSuccess;
    return comm && nccl_ok(nccl, ncclCommGetAsyncError(comm, &state)) && nccl_ok(nccl, state) &&
           state == ncclInProgress;
}

// Looks for an error on each communicator too.
static bool any_in_progress(Nccl *nccl) {
    bool any = false;
    for (const Group *group = nccl->groups; group; group = group->next)
        any |= is_in_progress(nccl, group->comm);
    return any;
}

// Until then, their work may not be on its stream yet.
static bool await_calls(Nccl *nccl) {
    for (double since = now(); any_in_progress(nccl) && !nccl->problem && has_time(nccl, since);)
        ;
    return !nccl->problem;
}

static bool await_stream(Nccl *nccl) {
    cudaError_t state;
    double since = now();
    do
        state = cudaStreamQuery(nccl->stream);
    while (await_calls(nccl) && state == cudaErrorNotReady && has_time(nccl, since));
    nccl->is_moving = false;
    return cuda_ok(nccl, state);
}

// A group that fails to open stays listed, for close_groups().
static Group *open_group(Nccl *nccl, ncclComm_t parent, int color, int key) {
    Group *group = nccl->problem ? NULL : malloc(sizeof *group);
    if (!group)
        return fail(nccl, "out of memory"), NULL;
    *group = (Group){.next = nccl->groups};
    nccl->groups = group;
    nccl_ok(nccl, ncclCommSplit(parent, color, key, &group->comm, NULL));
    cuda_ok(nccl, cudaStreamCreateWithFlags(&group->stream, cudaStreamNonBlocking));
    // NCCL's own thread writes it, if the parent is non-blocking.
    while ((is_in_progress(nccl, parent) ||
            (color != NCCL_SPLIT_NOCOLOR && !__atomic_load_n(&group->comm, __ATOMIC_ACQUIRE))) &&
           !nccl->problem)
        ;
    return await_calls(nccl) ? group : NULL;
}

static void *destroy_comm(void *comm) {
    ncclCommDestroy(comm);
    return NULL;
}

static void *abort_comm(void *comm) {
    ncclCommAbort(comm);
    return NULL;
}

// Closes `only`, or all if that is NULL. NCCL's calls for this do not return while a graph that
// captured the communicator lives, or while another's kernel is stuck. So each gets a thread, which
// is left to finish alone if it takes long.
static void close_groups(Nccl *nccl, const Group *only) {
    void *(*close_comm)(void *) = nccl->problem ? abort_comm : destroy_comm;
    for (Group *group = nccl->groups; group; group = group->next) {
        if (!group->comm || (only && group != only))
            continue;
        group->is_closing = !pthread_create(&group->closer, NULL, close_comm, group->comm);
        if (!group->is_closing)
            close_comm(group->comm);
        group->comm = NULL;
    }
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSING_SECONDS;
    for (Group *group = nccl->groups; group; group = group->next) {
        if (group->is_closing && pthread_timedjoin_np(group->closer, NULL, &deadline))
            pthread_detach(group->closer);
        group->is_closing = false;
    }
}

static void *device_allocate(void *self, size_t bytes) {
    Nccl *nccl = self;
    void *data;
    if (cudaMalloc(&data, bytes)) {
        cudaGetLastError(); // or the next kernel's launch would seem to fail
        return NULL;
    }
    if (cuda_ok(nccl, cudaMemsetAsync(data, 0, bytes, nccl->stream)))
        await_stream(nccl);
    return data;
}

static void end_grouping(Nccl *nccl) {
    if (nccl->is_grouping)
        nccl_ok(nccl, ncclGroupEnd());
    nccl->is_grouping = false;
}

static void nccl_revoke(void *self, bool may_wait) {
    (void)may_wait; // it waits for no other rank
    fail(self, "the transport was revoked");
    end_grouping(self);
    close_groups(self, NULL);
}

// cudaFree() waits for the device, for ever if a kernel is stuck. Without handshakes, this may be
// the first look at the stream since a peer was lost.
static void device_release(void *self, void *data) {
    if (!await_stream(self))
        nccl_revoke(self, false);
    cuda_ok(self, cudaFree(data));
}

static void device_copy(void *self, const sg_box *box) {
    cuda_ok(self, sg_cuda_copy(box, ((Nccl *)self)->current));
}

static void device_reduce(void *self, const sg_fold *fold) {
    sg_fold reals = sg_fold_of_reals(fold);
    cuda_ok(self, sg_cuda_reduce(&reals, ((Nccl *)self)->current));
}

static void device_fill(void *self, void *target, int64_t count, size_t size, uint64_t bits) {
    cuda_ok(self, sg_cuda_fill(target, count, size, bits, ((Nccl *)self)->current));
}

// A copy to pageable memory would wait for the stream, and so for ever after a peer is lost.
static const char *copy_with_host(void *self, void *target, const void *source, size_t bytes) {
    Nccl *nccl = self;
    if (await_stream(nccl) &&
        cuda_ok(nccl, cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, nccl->stream)))
        await_stream(nccl);
    return nccl->problem;
}

static const sg_device device = {device_allocate, device_release, device_copy,
                                 device_reduce,   device_fill,    copy_with_host};

// Nothing runs while a graph is captured, so there is nothing to learn from the other ranks.
static const char *nccl_agree(void *self, uint64_t values[SG_AGREE_COUNT]) {
    Nccl *nccl = self;
    size_t bytes = SG_AGREE_COUNT * sizeof *values;
    enum cudaStreamCaptureStatus capture;
    if (!cuda_ok(nccl, cudaStreamIsCapturing(nccl->stream, &capture)) || capture) {
        nccl->is_moving = false;
        return nccl->problem;
    }
    // Not in sg_nccl_create(), which ranks need not call together.
    if (!nccl->world && !(nccl->world = open_group(nccl, nccl->parent, 0, nccl->transport.rank)))
        return nccl->problem;
    if (cuda_ok(nccl,
                cudaMemcpyAsync(nccl->values, values, bytes, cudaMemcpyDefault, nccl->stream)) &&
        nccl_ok(nccl, ncclAllReduce(nccl->values, nccl->values, SG_AGREE_COUNT, ncclUint64, ncclMax,
                                    nccl->world->comm, nccl->stream)) &&
        await_calls(nccl) && await_stream(nccl) &&
        cuda_ok(nccl,
                cudaMemcpyAsync(values, nccl->values, bytes, cudaMemcpyDefault, nccl->stream)))
        await_stream(nccl);
    return nccl->problem;
}

// ncclNumTypes for those that NCCL lacks, or has only on some GPUs.
static ncclDataType_t type_to_reduce(sg_dtype dtype) {
    static const ncclDataType_t types[SG_DTYPE_COUNT] = {
        [SG_F64] = ncclFloat64,   [SG_F32] = ncclFloat32,     [SG_F16] = ncclFloat16,
        [SG_BF16] = ncclBfloat16, [SG_F8E4M3] = ncclNumTypes, [SG_F8E5M2] = ncclNumTypes,
        [SG_I64] = ncclInt64,     [SG_I32] = ncclInt32,       [SG_I16] = ncclNumTypes,
        [SG_I8] = ncclInt8,       [SG_U8] = ncclUint8,        [SG_BOOL] = ncclNumTypes};
    return types[sg_dtype_real(dtype)];
}

// NCCL's maximum and minimum drop a NaN.
static bool nccl_offers(void *self, const sg_transfer *transfer) {
    (void)self;
    sg_reduction reduction = transfer->reduction;
    if (transfer->kind == SG_ALL_GATHER)
        return true;
    if (type_to_reduce(transfer->dtype) == ncclNumTypes)
        return false;
    return reduction == SG_SUM || reduction == SG_PROD ||
           (sg_dtype_is_float(sg_dtype_real(transfer->dtype))
                ? reduction == SG_AVG
                : reduction == SG_MAX || reduction == SG_MIN);
}

static ncclResult_t queue_collective(ncclComm_t comm, const sg_transfer *transfer,
                                     cudaStream_t stream) {
    static const ncclRedOp_t operations[SG_REDUCTION_COUNT] = {[SG_SUM] = ncclSum,
                                                               [SG_AVG] = ncclAvg,
                                                               [SG_MAX] = ncclMax,
                                                               [SG_MIN] = ncclMin,
                                                               [SG_PROD] = ncclProd};
    size_t count = (size_t)transfer->count;
    if (transfer->kind == SG_ALL_GATHER)
        return ncclAllGather(transfer->source, transfer->target,
                             count * sg_dtype_size(transfer->dtype), ncclUint8, comm, stream);
    count *= 1 + sg_dtype_is_complex(transfer->dtype);
    return (transfer->kind == SG_ALL_REDUCE ? ncclAllReduce : ncclReduceScatter)(
        transfer->source, transfer->target, count, type_to_reduce(transfer->dtype),
        operations[transfer->reduction], comm, stream);
}

static void queue_exchange(Nccl *nccl, ncclComm_t comm, const sg_transfer *transfer) {
    for (int i = 0; i < transfer->send_count; i++) {
        const sg_parcel *out = &transfer->sends[i];
        nccl_ok(nccl, ncclSend(out->data, out->bytes, ncclUint8,
                               transfer->group ? out->key : out->peer, comm, nccl->current));
    }
    for (int i = 0; i < transfer->receive_count; i++) {
        const sg_parcel *in = &transfer->receives[i];
        nccl_ok(nccl, ncclRecv(in->data, in->bytes, ncclUint8, transfer->group ? in->key : in->peer,
                               comm, nccl->current));
    }
}

// NCCL queues a group's calls at its end, and so after the packing for all of them.
static const char *nccl_start(void *self, const sg_transfer *transfer) {
    Nccl *nccl = self;
    if (!nccl->is_grouping && !nccl->problem)
        nccl->is_grouping = nccl_ok(nccl, ncclGroupStart());
    if (nccl->problem)
        return nccl->problem;
    nccl->is_moving = true;
    const Group *group = transfer->group ? transfer->group : nccl->world;
    if (transfer->kind == SG_EXCHANGE)
        queue_exchange(nccl, group->comm, transfer);
    else
        nccl_ok(nccl, queue_collective(group->comm, transfer, nccl->current));
    if (!transfer->has_more) {
        end_grouping(nccl);
        await_calls(nccl);
    }
    return nccl->problem;
}

// What follows a transfer on its stream waits for it anyway.
static const char *nccl_wait(void *self) {
    return ((Nccl *)self)->problem;
}

static const char *nccl_fork(void *self, void *handle) {
    Nccl *nccl = self;
    Group *group = handle ? handle : nccl->world;
    if (cuda_ok(nccl, cudaEventRecord(nccl->forked, nccl->stream)) &&
        cuda_ok(nccl, cudaStreamWaitEvent(group->stream, nccl->forked, 0)))
        nccl->current = group->stream;
    return nccl->problem;
}

static const char *nccl_record(void *self, int event) {
    Nccl *nccl = self;
    cuda_ok(nccl, cudaEventRecord(nccl->done[event], nccl->current));
    nccl->current = nccl->stream;
    return nccl->problem;
}

static const char *nccl_join(void *self, int event) {
    Nccl *nccl = self;
    cuda_ok(nccl, cudaStreamWaitEvent(nccl->stream, nccl->done[event], 0));
    return nccl->problem;
}

static const char *nccl_split(void *self, int color, int key, void **group) {
    Nccl *nccl = self;
    *group = open_group(nccl, nccl->world->comm, color, key);
    return nccl->problem;
}

static void free_group(Group *group) {
    if (group->stream)
        cudaStreamDestroy(group->stream);
    free(group);
}

static void nccl_release(void *self, void *group) {
    Nccl *nccl = self;
    close_groups(nccl, await_stream(nccl) ? group : NULL);
    Group **link = &nccl->groups;
    while (*link != group)
        link = &(*link)->next;
    *link = (*link)->next;
    free_group(group);
}

static void open_resources(Nccl *nccl) {
    while (is_in_progress(nccl, nccl->parent))
        ;
    nccl_ok(nccl, ncclCommUserRank(nccl->parent, &nccl->transport.rank));
    nccl_ok(nccl, ncclCommCount(nccl->parent, &nccl->transport.size));
    cuda_ok(nccl, cudaMalloc((void **)&nccl->values, SG_AGREE_COUNT * sizeof(uint64_t)));
    cuda_ok(nccl, cudaEventCreateWithFlags(&nccl->forked, cudaEventDisableTiming));
    for (int i = 0; i < SG_MAX_IN_FLIGHT; i++)
        cuda_ok(nccl, cudaEventCreateWithFlags(&nccl->done[i], cudaEventDisableTiming));
}

sg_transport *sg_nccl_create(ncclComm_t comm, cudaStream_t stream, sg_error *error) {
    Nccl *nccl = malloc(sizeof *nccl);
    if (!nccl) {
        sg_error_set(error, SG_ERROR_MEMORY, "out of memory");
        return NULL;
    }
    *nccl =
        (Nccl){.transport = {nccl, 0, 0, &device, nccl_agree, nccl_start, nccl_wait, nccl_offers,
                             nccl_split, nccl_release, .revoke = nccl_revoke, .fork = nccl_fork,
                             .record = nccl_record, .join = nccl_join, .reduces_in_place = true},
               .parent = comm,
               .timeout = DEFAULT_TIMEOUT,
               .stream = stream,
               .current = stream};
    open_resources(nccl);
    if (!nccl->problem)
        return &nccl->transport;
    sg_error_set(error, SG_ERROR_TRANSPORT, "%s", nccl->problem);
    sg_nccl_destroy(&nccl->transport);
    return NULL;
}

void sg_nccl_set_timeout(sg_transport *transport, double seconds) {
    ((Nccl *)transport->self)->timeout = seconds;
}

void sg_nccl_destroy(sg_transport *transport) {
    if (!transport)
        return;
    Nccl *nccl = transport->self;
    if (nccl->is_moving)
        await_stream(nccl);
    close_groups(nccl, NULL);
    for (Group *group = nccl->groups, *next; group; group = next) {
        next = group->next;
        free_group(group);
    }
    for (int i = 0; i < SG_MAX_IN_FLIGHT && nccl->done[i]; i++)
        cudaEventDestroy(nccl->done[i]);
    if (nccl->forked)
        cudaEventDestroy(nccl->forked);
    cudaFree(nccl->values);
    free(nccl);
}
