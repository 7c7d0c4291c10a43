// One kernel for each op of gpt2.yaml. None knows how the model is split: each works on whatever
// shards it is given.
#pragma once

#include <shardgen/context.h>

extern const sg_kernel gpt2_kernels[];
extern const size_t gpt2_kernel_count;
