// The values of `--data`: inputs, parameters and state to use, and outputs to expect.
#pragma once

#include "shardgen/safetensors.h"
#include "verify/trial.h"

// Binds the run-time sizes to the file's shapes, and fills each whole that the file supplies. Fails
// if a shape is wrong, or if an output that it expects depends on something that it lacks.
bool data_supply(Trial *trial, const sg_checkpoint *data, const char *path, Diag *diag);

// Compares the unsharded outputs with those that the file holds, and says how that went.
bool data_agrees(const Trial *trial, const sg_checkpoint *data, const char *path, Text *report);
