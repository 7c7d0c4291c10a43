#include "shardgen/mpi.h"
#include "suite.h"

int on_ranks(Check *check, const char *path) {
    sg_transport *transport = sg_mpi_create(MPI_COMM_WORLD, NULL);
    int failures = check(transport, path);
    sg_mpi_destroy(transport);
    return failures;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int status = run_suite(argc, argv, true);
    MPI_Finalize();
    return status;
}
