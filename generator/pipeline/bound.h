// A time that no schedule can beat.
#pragma once

#include "pipeline/pipeline.h"

int64_t pipeline_bound(const Pipeline *pipeline);
