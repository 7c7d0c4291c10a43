// Ranks as MPI processes. Link shardgen::mpi.
#ifndef SHARDGEN_MPI_H
#define SHARDGEN_MPI_H

#include "shardgen/context.h"

#include <mpi.h>

// Each family of MPI libraries has handles of its own. So a shardgen that was built for another
// family lacks this name, and fails to link where it would otherwise crash.
#if defined(MPI_ABI_VERSION)
#define sg_mpi_create sg_mpi_create_built_for_the_mpi_abi
#elif defined(OPEN_MPI)
#define sg_mpi_create sg_mpi_create_built_for_open_mpi
#elif defined(MPICH_VERSION)
#define sg_mpi_create sg_mpi_create_built_for_mpich
#endif

#ifdef __cplusplus
extern "C" {
#endif

// All ranks of `comm` call both together. The transport talks on a duplicate of `comm`, so its
// messages never meet yours. NULL after an error. MPI_Finalize() closes a transport that is still
// open, after which it and its contexts can only be destroyed.
sg_transport *sg_mpi_create(MPI_Comm comm, sg_error *error);
void sg_mpi_destroy(sg_transport *transport);

#ifdef __cplusplus
}
#endif
#endif
