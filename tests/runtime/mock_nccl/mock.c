#include "mock.h"

#include "cuda_kernels.h"
#include "host.h"

#include <stdlib.h>
#include <string.h>

Mock mock;

// Parameters go by the names in the headers, and many have no use here.
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

// Whether work that is queued now gets done.
static bool queue(void) {
    mock.early_calls += mock.calls_in_progress;
    return !mock.stuck;
}

static bool queue_on(cudaStream_t stream) {
    if (stream) {
        stream->queued++;
        mock.unjoined++;
        mock.races += stream->forked_at != mock.queued;
    } else {
        mock.queued++;
    }
    return queue();
}

static struct {
    bool is_open;
    ncclComm_t comm;
    MPI_Request requests[4096];
    int count;
} group;

static ncclResult_t finish_call(ncclComm_t comm) {
    if (group.is_open) {
        group.comm = comm;
        return ncclSuccess;
    }
    if (!comm || !comm->is_non_blocking)
        return ncclSuccess;
    comm->polls_left = 3;
    mock.calls_in_progress++;
    return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError) {
    if (comm->polls_left && !--comm->polls_left) {
        mock.calls_in_progress--;
        if (comm->child_goes_to)
            *comm->child_goes_to = comm->child;
        comm->child_goes_to = NULL;
    }
    *asyncError = comm->polls_left ? ncclInProgress : comm->error;
    return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *count) {
    return comm->polls_left || MPI_Comm_size(comm->mpi, count) ? ncclInvalidArgument : ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank) {
    return comm->polls_left || MPI_Comm_rank(comm->mpi, rank) ? ncclInvalidArgument : ncclSuccess;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *newcomm,
                           ncclConfig_t *config) {
    queue();
    MPI_Comm mpi;
    MPI_Comm_split(comm->mpi, color == NCCL_SPLIT_NOCOLOR ? MPI_UNDEFINED : color, key, &mpi);
    comm->child = mpi == MPI_COMM_NULL ? NULL : malloc(sizeof *comm->child);
    if (comm->child) {
        *comm->child = (struct ncclComm){mpi, .is_non_blocking = comm->is_non_blocking};
        mock.open_count++;
    }
    *newcomm = comm->is_non_blocking ? NULL : comm->child;
    comm->child_goes_to = comm->is_non_blocking ? newcomm : NULL;
    return finish_call(comm);
}

// It keeps the MPI communicator, since this is not MPI's thread.
ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    while (mock.stuck || mock.has_graph)
        pause_briefly();
    free(comm);
    mock.open_count--;
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
    atomic_compare_exchange_strong(&mock.stuck, &(ncclComm_t){comm}, NULL);
    return ncclCommDestroy(comm);
}

const char *ncclGetErrorString(ncclResult_t result) {
    return result == ncclRemoteError ? "remote error" : "other error";
}

static bool join_collective(ncclComm_t comm, cudaStream_t stream) {
    int size, world_size;
    MPI_Comm_size(comm->mpi, &size);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    if (mock.loses_peer && size < world_size) {
        mock.loses_peer = false;
        mock.stuck = comm;
    }
    return queue_on(stream);
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
    int bytes = (int)sendcount;
    if (join_collective(comm, stream))
        MPI_Allgather(sendbuff, bytes, MPI_BYTE, recvbuff, bytes, MPI_BYTE, comm->mpi);
    return datatype == ncclUint8 ? finish_call(comm) : ncclInvalidArgument;
}

static ncclResult_t reduce(const void *source, void *target, size_t count, ncclDataType_t datatype,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream, bool scatters) {
    static const sg_dtype dtypes[ncclNumTypes] = {
        [ncclFloat64] = SG_F64,   [ncclFloat32] = SG_F32, [ncclFloat16] = SG_F16,
        [ncclBfloat16] = SG_BF16, [ncclInt64] = SG_I64,   [ncclInt32] = SG_I32,
        [ncclInt8] = SG_I8,       [ncclUint8] = SG_U8};
    static const sg_reduction reductions[] = {[ncclSum] = SG_SUM,
                                              [ncclAvg] = SG_SUM,
                                              [ncclMax] = SG_MAX,
                                              [ncclMin] = SG_MIN,
                                              [ncclProd] = SG_PROD};
    if (!join_collective(comm, stream))
        return finish_call(comm);
    if (datatype == ncclUint64) {
        MPI_Allreduce(MPI_IN_PLACE, target, (int)count, MPI_UINT64_T, MPI_MAX, comm->mpi);
        return finish_call(comm);
    }
    int size, bytes = (int)(count * sg_dtype_size(dtypes[datatype]));
    MPI_Comm_size(comm->mpi, &size);
    char *terms = malloc((size_t)size * (size_t)bytes);
    (scatters ? MPI_Alltoall : MPI_Allgather)(source, bytes, MPI_BYTE, terms, bytes, MPI_BYTE,
                                              comm->mpi);
    sg_host_reduce(NULL, &(sg_fold){target, terms, terms + bytes, 0, size, (int64_t)count,
                                    dtypes[datatype], reductions[op], 1, op == ncclAvg ? size : 1});
    free(terms);
    return finish_call(comm);
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
    return reduce(sendbuff, recvbuff, count, datatype, op, comm, stream, false);
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
    return reduce(sendbuff, recvbuff, recvcount, datatype, op, comm, stream, true);
}

ncclResult_t ncclGroupStart(void) {
    mock.races += group.is_open;
    group.is_open = true;
    group.comm = NULL;
    group.count = 0;
    return ncclSuccess;
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
    group.comm = comm;
    if (queue_on(stream))
        MPI_Isend(sendbuff, (int)count, MPI_BYTE, peer, 0, comm->mpi,
                  &group.requests[group.count++]);
    return ncclSuccess;
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
    group.comm = comm;
    if (queue_on(stream))
        MPI_Irecv(recvbuff, (int)count, MPI_BYTE, peer, 0, comm->mpi,
                  &group.requests[group.count++]);
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void) {
    for (int i = 0; i < group.count; i++)
        MPI_Wait(&group.requests[i], MPI_STATUS_IGNORE);
    group.is_open = false;
    mock.launches++;
    return finish_call(group.comm);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    mock.races += mock.unjoined;
    if (queue())
        return cudaSuccess;
    ncclComm_t stuck = mock.stuck;
    stuck->error = mock.lost_with;
    return cudaErrorNotReady;
}

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    *devPtr = sg_host_device.allocate(NULL, size);
    return *devPtr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void *devPtr) {
    while (mock.stuck)
        pause_briefly();
    sg_host_device.release(NULL, devPtr);
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                  enum cudaStreamCaptureStatus *pCaptureStatus) {
    *pCaptureStatus = cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error) {
    return "CUDA error";
}

cudaError_t cudaGetLastError(void) {
    return cudaSuccess;
}

struct CUevent_st {
    cudaStream_t stream;
    int queued;
};

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    *event = calloc(1, sizeof **event);
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    free(event);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags) {
    *pStream = calloc(1, sizeof **pStream);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    free(stream);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    queue();
    mock.races += group.is_open;
    *event = (struct CUevent_st){stream, stream ? stream->queued : mock.queued};
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    queue();
    if (stream && !event->stream) {
        stream->forked_at = event->queued;
        mock.forks += stream != mock.last_fork;
        mock.last_fork = stream;
    } else if (!stream && event->stream && event->queued > event->stream->joined) {
        mock.unjoined -= event->queued - event->stream->joined;
        event->stream->joined = event->queued;
    }
    return cudaSuccess;
}

#define QUEUES(function, parameters, work)                                                         \
    cudaError_t function parameters {                                                              \
        if (queue_on(stream))                                                                      \
            (work);                                                                                \
        return cudaSuccess;                                                                        \
    }

// clang-format off
QUEUES(cudaMemcpyAsync, (void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                         cudaStream_t stream), memcpy(dst, src, count))
QUEUES(cudaMemsetAsync, (void *devPtr, int value, size_t count, cudaStream_t stream),
       memset(devPtr, value, count))
QUEUES(sg_cuda_copy, (const sg_box *box, cudaStream_t stream), sg_host_device.copy(NULL, box))
QUEUES(sg_cuda_reduce, (const sg_fold *fold, cudaStream_t stream), sg_host_reduce(NULL, fold))
QUEUES(sg_cuda_fill, (void *target, int64_t count, size_t size, uint64_t bits, cudaStream_t stream),
       sg_host_device.fill(NULL, target, count, size, bits))
// clang-format on
// NOLINTEND(misc-unused-parameters)
