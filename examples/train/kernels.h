#pragma once

#include <shardgen/context.h>

extern const sg_kernel train_kernels[];
extern const size_t train_kernel_count;
