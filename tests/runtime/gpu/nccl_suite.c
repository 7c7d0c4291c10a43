// The shared suite over NCCL: `nccl_suite RANKS SAMPLES`. It forks its own ranks. With fewer GPUs
// than ranks, each poses as a host of its own, and they talk over the loopback interface.
#include "gpu.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIPPED = 77, MOST_RANKS = 16 };

typedef struct Rendezvous {
    ncclUniqueId id;
    atomic_bool has_id;
} Rendezvous;

// It waits for the transport's stream, which is not a non-blocking one.
static void copy_through_cuda(void *target, const void *source, size_t bytes) {
    if (cudaMemcpy(target, source, bytes, cudaMemcpyDefault))
        abort();
}

static bool join(Rendezvous *rendezvous, int rank, int size, int gpus, ncclComm_t *comm) {
    char host[32];
    snprintf(host, sizeof host, "shardgen-%d", rank);
    if (gpus < size)
        setenv("NCCL_HOSTID", host, 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);
    if (cudaSetDevice(rank % gpus) || (!rank && ncclGetUniqueId(&rendezvous->id)))
        return false;
    if (!rank)
        rendezvous->has_id = true;
    while (!rendezvous->has_id)
        usleep(1000);
    return !ncclCommInitRank(comm, size, rendezvous->id, rank);
}

static int run_rank(Rendezvous *rendezvous, int rank, int size, int sample_count) {
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) || !gpus) {
        fputs(rank ? "" : "skipped: there is no GPU\n", stderr);
        return SKIPPED;
    }
    ncclComm_t comm;
    cudaStream_t stream;
    sg_error error;
    if (!join(rendezvous, rank, size, gpus, &comm) || cudaStreamCreate(&stream))
        return CHECK(false, "rank %d cannot join", rank);
    sg_transport *transport = sg_nccl_create(comm, stream, &error);
    if (!transport)
        return CHECK(false, "%s", error.message);
    Harness harness = {transport, .copy = copy_through_cuda};
    int failures = rank ? 0 : check_kernels(&harness);
    failures += check_graph(&harness, stream);
    failures += check_large(&harness);
    failures += check_all(&harness, 90000, sample_count);
    fprintf(stderr, "rank %d of %d: %d failed\n", rank, size, failures);
    sg_nccl_destroy(transport);
    return ncclCommDestroy(comm) || failures;
}

// The others could wait for ever for a rank that failed, so they are stopped.
static int await_ranks(pid_t *ranks, int size) {
    int result = 0, status;
    for (pid_t ended; (ended = wait(&status)) > 0;) {
        result = result ? result : WIFEXITED(status) ? WEXITSTATUS(status) : 1;
        for (int i = 0; i < size; i++) {
            ranks[i] = ranks[i] == ended ? 0 : ranks[i];
            if (ranks[i] > 0 && result && result != SKIPPED)
                kill(ranks[i], SIGTERM);
        }
    }
    return result;
}

int main(int argc, char **argv) {
    int size = argc == 3 ? (int)strtol(argv[1], NULL, 10) : 0;
    Rendezvous *rendezvous =
        mmap(NULL, sizeof *rendezvous, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (size < 2 || size > MOST_RANKS || rendezvous == MAP_FAILED)
        return CHECK(false, "usage: nccl_suite RANKS SAMPLES");
    pid_t ranks[MOST_RANKS];
    for (int rank = 0; rank < size; rank++)
        if (!(ranks[rank] = fork()))
            return run_rank(rendezvous, rank, size, (int)strtol(argv[2], NULL, 10));
    return await_ranks(ranks, size);
}
