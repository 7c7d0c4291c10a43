// What an op's kernel does on the rank with the largest shards, at the usual run-time sizes.
#pragma once

#include "ir/hardware.h"
#include "ir/rule.h"

// `layouts` is by port, and `matmul_flops` is that of the shards, with no discount for a mask.
Work local_work(const Rule *rule, const Layout *const *layouts, double matmul_flops);
