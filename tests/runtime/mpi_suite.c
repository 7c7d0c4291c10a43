// The shared suite under mpirun: `mpi_suite SAMPLES`, or `mpi_suite large` on two ranks.
#include "shardgen/mpi.h"
#include "suite/suite.h"

#include <stdlib.h>
#include <string.h>

// On a communicator of the caller's, whose ranks are not those of the world.
static int check_on_reversed_ranks(const char *mode) {
    int rank;
    MPI_Comm reversed;
    sg_error error;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    sg_transport *transport = sg_mpi_create(reversed, &error);
    if (!transport)
        return CHECK(false, "%s", error.message);
    Harness harness = {.transport = transport};
    int failures = strcmp(mode, "large") == 0
                       ? check_large(&harness)
                       : check_all(&harness, 50000, (int)strtol(mode, NULL, 10));
    sg_mpi_destroy(transport);
    MPI_Comm_free(&reversed);
    return failures;
}

int main(int argc, char **argv) {
    sg_error error;
    int failures = CHECK(!sg_mpi_create(MPI_COMM_WORLD, &error), "made before MPI_Init()");
    MPI_Init(&argc, &argv);
    failures += check_on_reversed_ranks(argc > 1 ? argv[1] : "100");
    MPI_Finalize();
    return failures != 0;
}
