// PyTorch's rules for the type of a result.
#pragma once

#include "ops/infer.h"

sg_dtype promote_pair(sg_dtype a, sg_dtype b);

// The type in which the inputs from `first_port` on, and the numbers among the operands, meet.
sg_dtype promoted_dtype(const Inference *in, int first_port);

// The type of a tensor that is made from this number.
sg_dtype dtype_of_number(const Inference *in, const Value *number);

// The narrowest complex type that holds `dtype`.
sg_dtype complex_dtype(sg_dtype dtype);

// `dtype` if it is a floating-point or complex type, else the plan's default one.
sg_dtype floating_dtype(const Inference *in, sg_dtype dtype);

// The type in which floating-point values are added up.
static inline sg_dtype wide_dtype(sg_dtype dtype) {
    return dtype == SG_F64 ? SG_F64 : SG_F32;
}

// The type of a sum: integers widen.
sg_dtype accumulating_dtype(sg_dtype dtype);
