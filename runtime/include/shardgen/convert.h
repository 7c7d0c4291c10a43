// Conversion between element types, in host memory.
#ifndef SHARDGEN_CONVERT_H
#define SHARDGEN_CONVERT_H

#include "shardgen/layout.h"

#ifdef __cplusplus
extern "C" {
#endif

// Converts as PyTorch's `to` does: floats round to nearest even, and integers wrap. A float becomes
// an integer by truncation, NaN as 0, and a complex number gives its real part. Neither buffer need
// be aligned, and they must not overlap.
void sg_convert(void *to, sg_dtype to_type, const void *from, sg_dtype from_type, size_t count);

#ifdef __cplusplus
}
#endif
#endif
