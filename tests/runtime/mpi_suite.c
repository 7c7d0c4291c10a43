// The shared suite under mpirun: `mpi_suite SAMPLES`, `mpi_suite finalize`, or `mpi_suite large` on
// two ranks.
#include "shardgen/mpi.h"
#include "suite/suite.h"
#include "suite/tower.h"

#include <stdlib.h>
#include <string.h>

// Through MPI's profiling interface, check_breaking() makes the transport's own calls fail too.
static int countdown = -1;

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) {
    return countdown-- ? PMPI_Isend(buf, count, datatype, dest, tag, comm, request) : MPI_ERR_OTHER;
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request) {
    return countdown-- ? PMPI_Irecv(buf, count, datatype, source, tag, comm, request)
                       : MPI_ERR_OTHER;
}

int MPI_Waitsome(int incount, MPI_Request array_of_requests[], int *outcount,
                 int array_of_indices[], MPI_Status array_of_statuses[]) {
    return countdown-- ? PMPI_Waitsome(incount, array_of_requests, outcount, array_of_indices,
                                       array_of_statuses)
                       : MPI_ERR_OTHER;
}

static bool any(const Harness *harness, bool yes) {
    (void)harness;
    MPI_Allreduce(MPI_IN_PLACE, &yes, 1, MPI_C_BOOL, MPI_LOR, MPI_COMM_WORLD);
    return yes;
}

static int check_each_call_failing(int variant) {
    int failures = 0, next = 0;
    do {
        sg_transport *transport = sg_mpi_create(MPI_COMM_WORLD, NULL);
        countdown = next;
        failures += check_breaking(&(Harness){transport, .any = any}, variant, &countdown);
        next = countdown;
        countdown = -1;
        sg_mpi_destroy(transport);
    } while (next);
    return failures;
}

// On a communicator of the caller's, whose ranks are not those of the world.
static int check_on_reversed_ranks(int sample_count) {
    int rank;
    MPI_Comm reversed;
    sg_error error;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    sg_transport *transport = sg_mpi_create(reversed, &error);
    if (!transport)
        return CHECK(false, "%s", error.message);
    Harness harness = {transport, .any = any};
    int failures = sample_count ? check_all(&harness, 50000, sample_count) : check_large(&harness);
    sg_mpi_destroy(transport);
    MPI_Comm_free(&reversed);
    return failures;
}

// The first rank goes straight to MPI_Finalize(), and all clean up after it, as destructors do.
static int check_finalizing_first(void) {
    Tower tower;
    sg_transport *transport = sg_mpi_create(MPI_COMM_WORLD, NULL);
    tower_init(&tower, transport->size, 2, SG_F32);
    sg_context *idle = sg_create(&tower.plan, &(sg_options){.transport = transport}, NULL);
    sg_context *used = sg_create(&tower.plan, &(sg_options){.transport = transport}, NULL);
    int failures = CHECK(!sg_allocate(used), "%s", sg_message(used));
    if (transport->rank)
        failures += CHECK(sg_begin(used) == SG_ERROR_TRANSPORT, "%s", sg_message(used));
    MPI_Finalize();
    failures += CHECK(sg_begin(used) == SG_ERROR_TRANSPORT, "%s", sg_message(used));
    sg_destroy(used);
    sg_destroy(idle);
    sg_mpi_destroy(transport);
    tower_free(&tower);
    return failures + CHECK(!sg_mpi_create(MPI_COMM_WORLD, NULL), "made after MPI_Finalize()");
}

int main(int argc, char **argv) {
    int failures = CHECK(!sg_mpi_create(MPI_COMM_WORLD, NULL), "made before MPI_Init()");
    MPI_Init(&argc, &argv);
    const char *mode = argc > 1 ? argv[1] : "100";
    if (strcmp(mode, "finalize") == 0)
        return failures + check_finalizing_first() != 0;
    int sample_count = (int)strtol(mode, NULL, 10);
    failures += check_on_reversed_ranks(sample_count);
    for (int variant = 0; sample_count && variant < BREAKING_VARIANTS; variant++)
        failures += check_each_call_failing(variant);
    MPI_Finalize();
    return failures != 0;
}
