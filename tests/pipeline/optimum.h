// The yardstick for tiny pipelines.
#pragma once

#include "pipeline/pipeline.h"

enum { MOST_TINY_BLOCKS = 8, MOST_TINY_RANKS = 4, MOST_TINY_MICROBATCHES = 4 };

// The least makespan within the limit, of every split that leaves no rank idle and every order.
// `known` if there is none below that.
int64_t least_makespan(const Pipeline *pipeline, int64_t known);
