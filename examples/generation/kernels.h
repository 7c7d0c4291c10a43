// One kernel for each op of gpt2.yaml and llama.yaml, in f32. None knows how a model is split: each
// works on whatever shards it is given.
#pragma once

#include <shardgen/context.h>

extern const sg_kernel kernels[];
extern const size_t kernel_count;
