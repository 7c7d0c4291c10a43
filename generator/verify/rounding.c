#include "verify/rounding.h"

#include "shardgen/convert.h"

#include <math.h>

static const struct {
    double epsilon, least_normal;
} formats[SG_DTYPE_COUNT] = {[SG_F64] = {0x1p-52, 0x1p-1022}, [SG_F32] = {0x1p-23, 0x1p-126},
                             [SG_F16] = {0x1p-10, 0x1p-14},   [SG_BF16] = {0x1p-7, 0x1p-126},
                             [SG_F8E4M3] = {0x1p-3, 0x1p-6},  [SG_F8E5M2] = {0x1p-2, 0x1p-14}};

double rounded(double value, sg_dtype dtype) {
    dtype = sg_dtype_real(dtype);
    if (dtype == SG_F64)
        return value;
    float single = (float)value;
    uint16_t narrow;
    if (dtype != SG_F32) {
        sg_convert(&narrow, dtype, &single, SG_F32, 1);
        sg_convert(&single, SG_F32, &narrow, dtype, 1);
    }
    return single;
}

double epsilon_of(sg_dtype dtype) {
    return formats[sg_dtype_real(dtype)].epsilon;
}

// It is uniform within half a spacing, and the spacing is from 1/2 to 1 epsilon of the value.
double rounding_error(double value, sg_dtype dtype) {
    dtype = sg_dtype_real(dtype);
    return 0.21 * formats[dtype].epsilon * fmax(fabs(value), formats[dtype].least_normal);
}
