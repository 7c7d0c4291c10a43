// Ranks on GPUs, with every buffer in device memory. Link shardgen::nccl.
#ifndef SHARDGEN_NCCL_H
#define SHARDGEN_NCCL_H

#include "shardgen/context.h"

#include <cuda_runtime_api.h>
#include <nccl.h>

#ifdef __cplusplus
extern "C" {
#endif

// Moves are queued on `stream`, as your kernels must be, and never wait for it. The device of
// `comm` must be the current one. Both stay yours: the transport talks on communicators that it
// splits from `comm`, which may be non-blocking. NULL after an error.
sg_transport *sg_nccl_create(ncclComm_t comm, cudaStream_t stream, sg_error *error);
void sg_nccl_destroy(sg_transport *transport);

// How long the host waits for moves that are queued before it takes a peer for lost. It starts at
// 600 seconds.
void sg_nccl_set_timeout(sg_transport *transport, double seconds);

#ifdef __cplusplus
}
#endif
#endif
