// Ranks as MPI processes. Link shardgen::mpi.
#ifndef SHARDGEN_MPI_H
#define SHARDGEN_MPI_H

#include "shardgen/context.h"

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

// All ranks of `comm` call both together. The transport talks on a duplicate of `comm`, so its
// messages never meet yours. NULL after an error.
sg_transport *sg_mpi_create(MPI_Comm comm, sg_error *error);
void sg_mpi_destroy(sg_transport *transport);

#ifdef __cplusplus
}
#endif
#endif
