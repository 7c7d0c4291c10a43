#include "shardgen/mpi.h"

#include <limits.h>
#include <stdlib.h>

// MPI counts in int, so a larger parcel goes as a number of these, and then its remaining bytes.
enum { BULK_BYTES = 1 << 20 };

typedef struct Pending {
    MPI_Request *requests;
    int count;
} Pending;

typedef struct Mpi {
    sg_transport transport;
    MPI_Comm comm;
    MPI_Datatype bulk;
    Pending pending[SG_MAX_IN_FLIGHT];
    unsigned started, finished;
    char message[MPI_MAX_ERROR_STRING];
    MPI_Request requests[]; // for each transfer, peer and direction, two
} Mpi;

static const char *problem_of(Mpi *mpi, int code) {
    int length;
    if (code == MPI_SUCCESS)
        return NULL;
    return MPI_Error_string(code, mpi->message, &length) == MPI_SUCCESS ? mpi->message
                                                                        : "MPI failed";
}

static const char *mpi_agree(void *self, uint64_t values[SG_AGREE_COUNT]) {
    Mpi *mpi = self;
    return problem_of(
        mpi, MPI_Allreduce(MPI_IN_PLACE, values, SG_AGREE_COUNT, MPI_UINT64_T, MPI_MAX, mpi->comm));
}

static int post(const Mpi *mpi, Pending *pending, bool sends, const sg_parcel *parcel) {
    size_t bulks = parcel->bytes > INT_MAX ? parcel->bytes / BULK_BYTES : 0;
    int counts[] = {(int)bulks, (int)(parcel->bytes - bulks * BULK_BYTES)}, code = MPI_SUCCESS;
    for (int rest = 0; rest < 2 && code == MPI_SUCCESS; rest++) {
        if (!counts[rest])
            continue;
        char *data = (char *)parcel->data + (rest ? bulks * BULK_BYTES : 0);
        MPI_Datatype type = rest ? MPI_BYTE : mpi->bulk;
        MPI_Request *request = &pending->requests[pending->count++];
        code = sends ? MPI_Isend(data, counts[rest], type, parcel->peer, 0, mpi->comm, request)
                     : MPI_Irecv(data, counts[rest], type, parcel->peer, 0, mpi->comm, request);
    }
    return code;
}

static int start_exchange(const Mpi *mpi, Pending *pending, const sg_transfer *transfer) {
    int code = MPI_SUCCESS;
    for (int i = 0; i < transfer->send_count && code == MPI_SUCCESS; i++)
        code = post(mpi, pending, true, &transfer->sends[i]);
    for (int i = 0; i < transfer->receive_count && code == MPI_SUCCESS; i++)
        code = post(mpi, pending, false, &transfer->receives[i]);
    return code;
}

// MPI has no small floats, and Open MPI's vectorised sums of small integers saturate.
static MPI_Datatype type_to_reduce(sg_dtype dtype) {
    switch (dtype) {
    case SG_F64:
        return MPI_DOUBLE;
    case SG_F32:
        return MPI_FLOAT;
    case SG_I64:
        return MPI_INT64_T;
    case SG_I32:
        return MPI_INT32_T;
    default:
        return MPI_DATATYPE_NULL;
    }
}

// Exchanges reduce with fewer copies than Open MPI makes. MPI's own reductions are for where its
// trees save messages, and for an all-reduce that is to overlap, which takes two exchanges.
static bool suits_mpi(const sg_transfer *transfer, int64_t bytes) {
    enum { SMALL_PARCEL = 8 << 10, LARGE_GROUP = 16 };
    bool is_all_reduce = transfer->kind == SG_ALL_REDUCE;
    int64_t parcel = is_all_reduce ? bytes / transfer->group_size : bytes;
    return transfer->group_size > LARGE_GROUP || (is_all_reduce && !transfer->blocking) ||
           (parcel < SMALL_PARCEL && (is_all_reduce || transfer->group_size > 2));
}

// Only sums: MPI's maximum and minimum drop a NaN or not, by the order of their operands.
static bool mpi_offers(void *self, const sg_transfer *transfer) {
    (void)self;
    int64_t bytes = transfer->count * (int64_t)sg_dtype_size(transfer->dtype);
    if (bytes > INT_MAX / transfer->group_size)
        return false;
    return transfer->kind == SG_ALL_GATHER ||
           (transfer->reduction == SG_SUM && type_to_reduce(transfer->dtype) != MPI_DATATYPE_NULL &&
            suits_mpi(transfer, bytes));
}

static int start_collective(const Mpi *mpi, const sg_transfer *transfer, MPI_Request *request) {
    const void *from = transfer->source;
    void *to = transfer->target;
    int count = (int)transfer->count;
    MPI_Comm comm = transfer->group ? *(MPI_Comm *)transfer->group : mpi->comm;
    MPI_Datatype type = type_to_reduce(transfer->dtype);
    if (transfer->kind == SG_ALL_REDUCE)
        return request ? MPI_Iallreduce(from, to, count, type, MPI_SUM, comm, request)
                       : MPI_Allreduce(from, to, count, type, MPI_SUM, comm);
    if (transfer->kind == SG_REDUCE_SCATTER)
        return request ? MPI_Ireduce_scatter_block(from, to, count, type, MPI_SUM, comm, request)
                       : MPI_Reduce_scatter_block(from, to, count, type, MPI_SUM, comm);
    count *= (int)sg_dtype_size(transfer->dtype);
    return request ? MPI_Iallgather(from, count, MPI_BYTE, to, count, MPI_BYTE, comm, request)
                   : MPI_Allgather(from, count, MPI_BYTE, to, count, MPI_BYTE, comm);
}

static const char *mpi_start(void *self, const sg_transfer *transfer) {
    Mpi *mpi = self;
    Pending *pending = &mpi->pending[mpi->started++ % SG_MAX_IN_FLIGHT];
    pending->count = 0;
    if (transfer->kind == SG_EXCHANGE)
        return problem_of(mpi, start_exchange(mpi, pending, transfer));
    MPI_Request *request = transfer->blocking ? NULL : &pending->requests[pending->count++];
    return problem_of(mpi, start_collective(mpi, transfer, request));
}

static const char *mpi_wait(void *self) {
    Mpi *mpi = self;
    const Pending *pending = &mpi->pending[mpi->finished++ % SG_MAX_IN_FLIGHT];
    if (!pending->count)
        return NULL;
    return problem_of(mpi, MPI_Waitall(pending->count, pending->requests, MPI_STATUSES_IGNORE));
}

static const char *mpi_split(void *self, int color, int key, void **group) {
    Mpi *mpi = self;
    MPI_Comm comm;
    int code = MPI_Comm_split(mpi->comm, color, key, &comm);
    if (code != MPI_SUCCESS)
        return problem_of(mpi, code);
    MPI_Comm *kept = *group = malloc(sizeof(MPI_Comm));
    if (!kept) {
        MPI_Comm_free(&comm);
        return "out of memory";
    }
    *kept = comm;
    return NULL;
}

static void mpi_release(void *self, void *group) {
    (void)self;
    MPI_Comm_free(group);
    free(group);
}

static int connect_ranks(Mpi *mpi, MPI_Comm comm) {
    int code = MPI_Comm_rank(comm, &mpi->transport.rank);
    code = code ? code : MPI_Comm_dup(comm, &mpi->comm);
    code = code ? code : MPI_Comm_set_errhandler(mpi->comm, MPI_ERRORS_RETURN);
    code = code ? code : MPI_Type_contiguous(BULK_BYTES, MPI_BYTE, &mpi->bulk);
    return code ? code : MPI_Type_commit(&mpi->bulk);
}

sg_transport *sg_mpi_create(MPI_Comm comm, sg_error *error) {
    int is_ready = 0, size = 0;
    if (MPI_Initialized(&is_ready) || !is_ready || comm == MPI_COMM_NULL ||
        MPI_Comm_size(comm, &size)) {
        sg_error_set(error, SG_ERROR_USAGE, "sg_mpi_create() needs MPI_Init() and a communicator");
        return NULL;
    }
    size_t requests = 4 * (size_t)size;
    Mpi *mpi = malloc(sizeof *mpi + SG_MAX_IN_FLIGHT * requests * sizeof(MPI_Request));
    if (!mpi) {
        sg_error_set(error, SG_ERROR_MEMORY, "out of memory");
        return NULL;
    }
    *mpi = (Mpi){.transport = {mpi, 0, size, NULL, mpi_agree, mpi_start, mpi_wait, mpi_offers,
                               mpi_split, mpi_release},
                 .comm = MPI_COMM_NULL,
                 .bulk = MPI_DATATYPE_NULL};
    for (size_t i = 0; i < SG_MAX_IN_FLIGHT; i++)
        mpi->pending[i].requests = mpi->requests + i * requests;
    const char *problem = problem_of(mpi, connect_ranks(mpi, comm));
    if (!problem)
        return &mpi->transport;
    sg_error_set(error, SG_ERROR_TRANSPORT, "%s", problem);
    sg_mpi_destroy(&mpi->transport);
    return NULL;
}

void sg_mpi_destroy(sg_transport *transport) {
    Mpi *mpi = transport ? transport->self : NULL;
    if (mpi && mpi->bulk != MPI_DATATYPE_NULL)
        MPI_Type_free(&mpi->bulk);
    if (mpi && mpi->comm != MPI_COMM_NULL)
        MPI_Comm_free(&mpi->comm);
    free(mpi);
}
