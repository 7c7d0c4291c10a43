// Runs the model with a process for each rank: mpirun -n 4 mlp_mpi
#include "model.h"

#include <shardgen/mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    model_prepare();
    sg_error error;
    sg_transport *transport = sg_mpi_create(MPI_COMM_WORLD, &error);
    int status = transport ? model_run(transport, NULL) : 1;
    if (transport)
        sg_mpi_destroy(transport);
    else
        fprintf(stderr, "mlp: %s\n", error.message);
    MPI_Finalize();
    return status;
}
