// The kernels of decode.yaml. They take every size from their operands, which follow the batch.
#pragma once

#include <shardgen/context.h>

enum { KERNEL_COUNT = 3 };
extern const sg_kernel kernels[KERNEL_COUNT];
