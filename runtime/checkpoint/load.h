// Loading one tensor, for what fills a whole context.
#pragma once

#include "match.h"

bool sg_is_skipped(const sg_load_options *options, int tensor);

// Fails unless each run-time size of the tensor is at its maximum.
sg_status sg_check_largest(const sg_view *view, int tensor, sg_error *error);

// As sg_load_tensor().
sg_status sg_load_shard(sg_matcher *matcher, const sg_view *view, int tensor, void *data,
                        size_t bytes, sg_error *error);
