#include "shardgen/nccl.h"

#include "cuda_kernels.h"

#include <stdlib.h>

typedef struct Nccl {
    sg_transport transport;
    ncclComm_t comm;
    cudaStream_t stream;
    uint64_t *values;    // on the device, for `agree`
    const char *problem; // the first; it stays

    // A transfer that is not waited for at once forks onto this stream, and joins at its wait.
    cudaStream_t aside;
    cudaEvent_t forked, done[SG_MAX_IN_FLIGHT];
    bool is_aside[SG_MAX_IN_FLIGHT];
    unsigned started, finished;
} Nccl;

static bool cuda_ok(Nccl *nccl, cudaError_t error) {
    if (error && !nccl->problem)
        nccl->problem = cudaGetErrorString(error);
    return !nccl->problem;
}

static bool nccl_ok(Nccl *nccl, ncclResult_t result) {
    if (result && !nccl->problem)
        nccl->problem = ncclGetErrorString(result);
    return !nccl->problem;
}

static void *device_allocate(void *self, size_t bytes) {
    Nccl *nccl = self;
    void *data;
    if (cudaMalloc(&data, bytes))
        return NULL;
    cuda_ok(nccl, cudaMemsetAsync(data, 0, bytes, nccl->stream));
    cuda_ok(nccl, cudaStreamSynchronize(nccl->stream));
    return data;
}

static void device_release(void *self, void *data) {
    cuda_ok(self, cudaFree(data));
}

static void device_copy(void *self, const sg_box *box) {
    cuda_ok(self, sg_cuda_copy(box, ((Nccl *)self)->stream));
}

static void device_fold(void *self, const sg_fold *fold) {
    cuda_ok(self, sg_cuda_fold(fold, ((Nccl *)self)->stream));
}

static void device_fill(void *self, void *target, int64_t count, size_t size, uint64_t bits) {
    cuda_ok(self, sg_cuda_fill(target, count, size, bits, ((Nccl *)self)->stream));
}

static const sg_device device = {device_allocate, device_release, device_copy, device_fold,
                                 device_fill};

// A stream that waits for a lost peer never ends, so this watches the communicator too.
static bool await_stream(Nccl *nccl) {
    cudaError_t state;
    ncclResult_t result;
    while ((state = cudaStreamQuery(nccl->stream)) == cudaErrorNotReady)
        if (!nccl_ok(nccl, ncclCommGetAsyncError(nccl->comm, &result)) || !nccl_ok(nccl, result))
            return false;
    return cuda_ok(nccl, state);
}

// Nothing runs while a graph is captured, so there is nothing to learn from the other ranks.
static const char *nccl_agree(void *self, uint64_t values[SG_AGREE_COUNT]) {
    Nccl *nccl = self;
    size_t bytes = SG_AGREE_COUNT * sizeof *values;
    enum cudaStreamCaptureStatus capture;
    if (!cuda_ok(nccl, cudaStreamIsCapturing(nccl->stream, &capture)) || capture)
        return nccl->problem;
    if (cuda_ok(nccl,
                cudaMemcpyAsync(nccl->values, values, bytes, cudaMemcpyDefault, nccl->stream)) &&
        nccl_ok(nccl, ncclAllReduce(nccl->values, nccl->values, SG_AGREE_COUNT, ncclUint64, ncclMax,
                                    nccl->comm, nccl->stream)) &&
        await_stream(nccl) &&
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
    return types[dtype];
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
           (sg_dtype_is_float(transfer->dtype) ? reduction == SG_AVG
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
    return (transfer->kind == SG_ALL_REDUCE ? ncclAllReduce : ncclReduceScatter)(
        transfer->source, transfer->target, count, type_to_reduce(transfer->dtype),
        operations[transfer->reduction], comm, stream);
}

static void queue_exchange(Nccl *nccl, const sg_transfer *transfer, cudaStream_t stream) {
    if (!nccl_ok(nccl, ncclGroupStart()))
        return;
    for (const sg_parcel *out = transfer->sends; out < transfer->sends + transfer->send_count;
         out++)
        nccl_ok(nccl, ncclSend(out->data, out->bytes, ncclUint8, out->peer, nccl->comm, stream));
    for (const sg_parcel *in = transfer->receives;
         in < transfer->receives + transfer->receive_count; in++)
        nccl_ok(nccl, ncclRecv(in->data, in->bytes, ncclUint8, in->peer, nccl->comm, stream));
    nccl_ok(nccl, ncclGroupEnd());
}

static const char *nccl_start(void *self, const sg_transfer *transfer) {
    Nccl *nccl = self;
    unsigned place = nccl->started++ % SG_MAX_IN_FLIGHT;
    bool is_aside = nccl->is_aside[place] = !transfer->blocking;
    cudaStream_t stream = is_aside ? nccl->aside : nccl->stream;
    if (is_aside && cuda_ok(nccl, cudaEventRecord(nccl->forked, nccl->stream)))
        cuda_ok(nccl, cudaStreamWaitEvent(stream, nccl->forked, 0));
    if (nccl->problem)
        return nccl->problem;
    if (transfer->kind == SG_EXCHANGE)
        queue_exchange(nccl, transfer, stream);
    else
        nccl_ok(nccl,
                queue_collective(transfer->group ? transfer->group : nccl->comm, transfer, stream));
    if (is_aside)
        cuda_ok(nccl, cudaEventRecord(nccl->done[place], stream));
    return nccl->problem;
}

static const char *nccl_wait(void *self) {
    Nccl *nccl = self;
    unsigned place = nccl->finished++ % SG_MAX_IN_FLIGHT;
    if (nccl->is_aside[place])
        cuda_ok(nccl, cudaStreamWaitEvent(nccl->stream, nccl->done[place], 0));
    return nccl->problem;
}

static const char *nccl_split(void *self, int color, int key, void **group) {
    Nccl *nccl = self;
    ncclComm_t comm;
    if (nccl_ok(nccl, ncclCommSplit(nccl->comm, color, key, &comm, NULL)))
        *group = comm;
    return nccl->problem;
}

// After an error, its kernels may never end.
static void nccl_release(void *self, void *group) {
    Nccl *nccl = self;
    nccl_ok(nccl, nccl->problem ? ncclCommAbort(group) : ncclCommDestroy(group));
}

static void open_resources(Nccl *nccl) {
    nccl_ok(nccl, ncclCommUserRank(nccl->comm, &nccl->transport.rank));
    nccl_ok(nccl, ncclCommCount(nccl->comm, &nccl->transport.size));
    cuda_ok(nccl, cudaMalloc((void **)&nccl->values, SG_AGREE_COUNT * sizeof(uint64_t)));
    cuda_ok(nccl, cudaStreamCreateWithFlags(&nccl->aside, cudaStreamNonBlocking));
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
    *nccl = (Nccl){.transport = {nccl, 0, 0, &device, nccl_agree, nccl_start, nccl_wait,
                                 nccl_offers, nccl_split, nccl_release},
                   .comm = comm,
                   .stream = stream};
    open_resources(nccl);
    if (!nccl->problem)
        return &nccl->transport;
    sg_error_set(error, SG_ERROR_TRANSPORT, "%s", nccl->problem);
    sg_nccl_destroy(&nccl->transport);
    return NULL;
}

void sg_nccl_destroy(sg_transport *transport) {
    if (!transport)
        return;
    Nccl *nccl = transport->self;
    for (int i = 0; i < SG_MAX_IN_FLIGHT && nccl->done[i]; i++)
        cudaEventDestroy(nccl->done[i]);
    if (nccl->forked)
        cudaEventDestroy(nccl->forked);
    if (nccl->aside)
        cudaStreamDestroy(nccl->aside);
    cudaFree(nccl->values);
    free(nccl);
}
