#pragma once

#include <shardgen/context.h>

// Makes up the whole tensors, and computes the unsharded result. Call it once per process.
void model_prepare(void);

// The program of one rank. Returns 0 when its shard of the result matches the unsharded one.
int model_run(const sg_transport *transport, void *unused);
