#include "ops/promote.h"

static int category(sg_dtype dtype) {
    return sg_dtype_is_complex(dtype) ? 3 : sg_dtype_is_float(dtype) ? 2 : dtype != SG_BOOL;
}

sg_dtype complex_dtype(sg_dtype dtype) {
    return sg_dtype_real(dtype) == SG_F64 ? SG_C128 : SG_C64;
}

sg_dtype promote_pair(sg_dtype a, sg_dtype b) {
    if (sg_dtype_is_complex(a) || sg_dtype_is_complex(b))
        return complex_dtype(promote_pair(sg_dtype_real(a), sg_dtype_real(b)));
    if (a == b || category(a) != category(b))
        return category(a) > category(b) ? a : b;
    if (sg_dtype_size(a) != sg_dtype_size(b))
        return sg_dtype_size(a) > sg_dtype_size(b) ? a : b;
    // Two kinds of one width meet in the next.
    if (!sg_dtype_is_float(a))
        return SG_I16;
    return sg_dtype_size(a) == 1 ? SG_F16 : SG_F32;
}

sg_dtype floating_dtype(const Inference *in, sg_dtype dtype) {
    if (is_inexact(dtype))
        return dtype;
    return sg_dtype_is_float(in->builder->default_dtype) ? in->builder->default_dtype : SG_F32;
}

sg_dtype accumulating_dtype(sg_dtype dtype) {
    return is_inexact(dtype) ? dtype : SG_I64;
}

sg_dtype dtype_of_number(const Inference *in, const Value *number) {
    if (number->kind == VALUE_REAL)
        return floating_dtype(in, SG_I64);
    return number->kind == VALUE_BOOL ? SG_BOOL : SG_I64;
}

// Tensors with dimensions decide. Those without, and then numbers, can only raise the category.
sg_dtype promoted_dtype(const Inference *in, int first_port) {
    sg_dtype tiers[3] = {SG_BOOL, SG_BOOL, SG_BOOL};
    for (int port = first_port; port < in->rule->input_count; port++) {
        sg_dtype *tier = &tiers[rank_of(in, port) == 0];
        *tier = promote_pair(*tier, dtype_of(in, port));
    }
    EACH (named, in->bound->values)
        if (named->is_operand)
            tiers[2] = promote_pair(tiers[2], dtype_of_number(in, &named->value));
    sg_dtype dtype = tiers[0];
    for (size_t i = 1; i < COUNT_OF(tiers); i++)
        if (category(tiers[i]) > category(dtype))
            dtype = sg_dtype_is_float(dtype) ? complex_dtype(dtype) : tiers[i];
    return dtype;
}
