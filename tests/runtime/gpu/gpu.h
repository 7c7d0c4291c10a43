// The checks that only a GPU transport has. Each returns how many failed.
#pragma once

#include "shardgen/nccl.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "suite/suite.h"
#include "suite/tower.h"

// Its kernels give the host's results, bit for bit. One rank is enough.
int check_kernels(const Harness *harness);

// A captured run replays with new inputs. Capture would fail if a move waited or allocated.
int check_graph(const Harness *harness, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
