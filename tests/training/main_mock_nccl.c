// The mock's device memory is the host's, so the example's kernels run in it.
#include "mock_nccl/mock.h"
#include "suite.h"

int on_ranks(Check *check, const char *path) {
    struct ncclComm comm = {.mpi = MPI_COMM_WORLD};
    sg_transport *transport = sg_nccl_create(&comm, NULL, NULL);
    int failures = check(transport, path);
    sg_nccl_destroy(transport);
    return failures + CHECK(!mock.open_count && !mock.early_calls && !mock.races,
                            "%d communicators open, %d calls too early, %d races", mock.open_count,
                            mock.early_calls, mock.races);
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    int status = run_suite(argc, argv, false);
    MPI_Finalize();
    return status;
}
