#include "shardgen/layout.h"

size_t sg_dtype_size(sg_dtype dtype) {
    static const unsigned char sizes[SG_DTYPE_COUNT] = {8, 4, 2, 2, 1, 1, 8, 4, 2, 1, 1, 1, 8, 16};
    return sizes[dtype];
}

bool sg_dtype_is_float(sg_dtype dtype) {
    return dtype <= SG_F8E5M2;
}

bool sg_dtype_is_complex(sg_dtype dtype) {
    return dtype == SG_C64 || dtype == SG_C128;
}

sg_dtype sg_dtype_real(sg_dtype dtype) {
    return dtype == SG_C64 ? SG_F32 : dtype == SG_C128 ? SG_F64 : dtype;
}

const char *sg_dtype_name(sg_dtype dtype) {
    static const char *const names[SG_DTYPE_COUNT] = {"f64",    "f32",  "f16", "bf16", "f8e4m3",
                                                      "f8e5m2", "i64",  "i32", "i16",  "i8",
                                                      "u8",     "bool", "c64", "c128"};
    return names[dtype];
}

const char *sg_reduction_name(sg_reduction reduction) {
    static const char *const names[SG_REDUCTION_COUNT] = {"",    "sum",  "avg", "max",
                                                          "min", "prod", "all", "any"};
    return names[reduction];
}
