// A time that no schedule can beat.
#pragma once

#include "pipeline/pipeline.h"

// `limit` takes the place of the pipeline's own.
int64_t pipeline_bound(const Pipeline *pipeline, int64_t limit);
