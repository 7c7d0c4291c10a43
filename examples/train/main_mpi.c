// Trains with a process for each rank, under mpirun.
#include "loop.h"

#include <shardgen/mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    sg_error error;
    sg_transport *transport = sg_mpi_create(MPI_COMM_WORLD, &error);
    if (!transport)
        fprintf(stderr, "train: %s\n", error.message);
    int status = transport ? train(transport, argv) : 1;
    sg_mpi_destroy(transport);
    MPI_Finalize();
    return status;
}
