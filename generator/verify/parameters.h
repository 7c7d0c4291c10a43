// The parameters of `--data`, read as a program's loader would read them.
#pragma once

#include "shardgen/safetensors.h"
#include "verify/trial.h"

// Fills the whole of each parameter that the file has, and marks it as supplied.
bool parameters_supply(Trial *trial, const sg_checkpoint *data, Diag *diag);
