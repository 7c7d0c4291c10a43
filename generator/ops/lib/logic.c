// Comparisons, logic and selection, element by element.
#include "ops/kernel.h"
#include "ops/lib/elementwise.h"

static double equal(const double *x) {
    return x[0] == x[1];
}

static double less(const double *x) {
    return x[0] < x[1];
}

static double at_most(const double *x) {
    return x[0] <= x[1];
}

static double bits_and(const double *x) {
    return (double)(whole_number(x[0]) & whole_number(x[1]));
}

static double shift_left(const double *x) {
    return x[1] >= 0 && x[1] < 64 ? (double)(int64_t)((uint64_t)whole_number(x[0]) << (int)x[1])
                                  : 0;
}

static double shift_right(const double *x) {
    return floor(ldexp(x[0], x[1] >= 0 && x[1] < 64 ? -(int)x[1] : -64));
}

static double choose(const double *x) {
    return x[0] != 0 ? x[1] : x[2];
}

static double is_zero(double x) {
    return x == 0;
}

static bool infer_masked_fill(Inference *in) {
    return need_rank(in, "value", 0, 0) && infer_elementwise(in);
}

// Infinities become the largest numbers of the type unless the call says otherwise.
static bool infer_nan_to_num(Inference *in) {
    static const double largest[SG_DTYPE_COUNT] = {[SG_F64] = 0x1.fffffffffffffp1023,
                                                   [SG_F32] = 0x1.fffffep127,
                                                   [SG_F16] = 65504,
                                                   [SG_BF16] = 0x1.fep127,
                                                   [SG_F8E4M3] = 448,
                                                   [SG_F8E5M2] = 57344};
    if (!is_given(in->bound, "posinf"))
        define(in, "posinf", real_value(largest[dtype_of(in, 0)]));
    if (!is_given(in->bound, "neginf"))
        define(in, "neginf", real_value(-largest[dtype_of(in, 0)]));
    return infer_elementwise(in);
}

#include "ops/lib/logic.inc"
