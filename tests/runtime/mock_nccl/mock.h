// Stands in for CUDA and NCCL, on MPI and host memory. Work is done at once, but the calls return
// and block as NCCL's manual and source say that they do.
#pragma once

#include "shardgen/nccl.h"

#include <mpi.h>
#include <stdatomic.h>
#include <threads.h>

struct ncclComm {
    MPI_Comm mpi;
    bool is_non_blocking;
    int polls_left; // until its last call is no longer in progress
    ncclResult_t error;
    ncclComm_t child, *child_goes_to; // once its split is no longer in progress
};

// Model code's stream is NULL. Of each other, the mock knows how far it is in step with that one.
struct CUstream_st {
    int queued, joined; // pieces of work; and those that model code's stream has waited for
    int forked_at;      // the pieces on model code's stream that it has waited for
};

typedef struct Mock {
    int queued;   // pieces of work on model code's stream
    int unjoined; // those on the others that it has not waited for
    int races;    // work that did not wait for all that it may depend on
    int launches; // groups of NCCL's calls
    int forks;    // to another stream than the fork before
    cudaStream_t last_fork;

    int calls_in_progress;
    int early_calls;           // that relied on one in progress
    atomic_int open_count;     // of communicators that were split
    atomic_bool has_graph;     // no communicator closes until it is gone
    bool loses_peer;           // in the next collective of fewer than all ranks
    ncclResult_t lost_with;    // what that communicator then reports
    _Atomic(ncclComm_t) stuck; // its kernel blocks the device until it is aborted
} Mock;

extern Mock mock;

static inline void pause_briefly(void) {
    thrd_sleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}
