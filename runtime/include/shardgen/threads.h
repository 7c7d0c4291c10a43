// Ranks as threads of one process. Link shardgen::threads.
#ifndef SHARDGEN_THREADS_H
#define SHARDGEN_THREADS_H

#include "shardgen/context.h"

#ifdef __cplusplus
extern "C" {
#endif

// The program of one rank. Returns 0 for success.
typedef int sg_rank_fn(const sg_transport *transport, void *user);

// Runs `rank_main` on `size` threads and waits for them all. Returns the result of the first to
// fail, or -1 when the threads cannot be made. A rank that waits for one that has returned gets an
// error.
int sg_threads_run(int size, sg_rank_fn *rank_main, void *user);

#ifdef __cplusplus
}
#endif
#endif
