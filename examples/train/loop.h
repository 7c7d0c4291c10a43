#pragma once

#include <shardgen/context.h>

// The program of one rank, given main()'s `argv`: CHECKPOINT [STEP]. It goes on from the checkpoint
// if there is one, up to that step. Returns 0 for success.
int train(const sg_transport *transport, void *argv);
