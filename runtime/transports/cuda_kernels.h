// The work of moves on a GPU. Each queues kernels whose arguments say everything, so that a CUDA
// graph can hold them.
#pragma once

#include "shardgen/device.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

cudaError_t sg_cuda_copy(const sg_box *box, cudaStream_t stream);
cudaError_t sg_cuda_reduce(const sg_fold *fold, cudaStream_t stream);
cudaError_t sg_cuda_fill(void *target, int64_t count, size_t size, uint64_t bits,
                         cudaStream_t stream);

#ifdef __cplusplus
}

enum { THREADS = 256 };

template <class Argument>
cudaError_t launch(void (*kernel)(Argument), int64_t blocks, Argument argument,
                   cudaStream_t stream) {
    void *arguments[] = {&argument};
    return cudaLaunchKernel((const void *)kernel, dim3((unsigned)blocks), dim3(THREADS), arguments,
                            0, stream);
}

// For a kernel whose threads loop over what is left.
static inline int64_t blocks_for(int64_t count) {
    return count < (int64_t)THREADS << 20 ? (count + THREADS - 1) / THREADS : 1 << 20;
}
#endif
