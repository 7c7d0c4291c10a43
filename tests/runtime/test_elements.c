#include "host.h"
#include "partial.h"
#include "shardgen/convert.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

typedef struct Format {
    sg_dtype dtype;
    int exponent_bits, fraction_bits;
    unsigned largest; // the bits of its largest finite number
} Format;

static const Format formats[] = {{SG_F16, 5, 10, 0x7bff},
                                 {SG_BF16, 8, 7, 0x7f7f},
                                 {SG_F8E4M3, 4, 3, 0x7e},
                                 {SG_F8E5M2, 5, 2, 0x7b}};

static double meaning(const Format *format, unsigned bits) {
    int one = 1 << format->fraction_bits, exponent = (int)bits / one, fraction = (int)bits % one;
    int bias = (1 << (format->exponent_bits - 1)) - 1;
    return ldexp(exponent ? one + fraction : fraction,
                 (exponent ? exponent : 1) - bias - format->fraction_bits);
}

static unsigned narrowed(const Format *format, float value) {
    union {
        uint8_t byte;
        uint16_t pair;
    } bits;
    sg_convert(&bits, format->dtype, &value, SG_F32, 1);
    return sg_dtype_size(format->dtype) == 1 ? bits.byte : bits.pair;
}

static float widened(const Format *format, unsigned bits) {
    float value;
    uint8_t byte = (uint8_t)bits;
    uint16_t pair = (uint16_t)bits;
    const void *from = sg_dtype_size(format->dtype) == 1 ? (void *)&byte : &pair;
    sg_convert(&value, SG_F32, from, format->dtype, 1);
    return value;
}

Test(elements, small_floats_convert_exactly_and_round_to_even) {
    for (const Format *format = formats; format < formats + 4; format++) {
        unsigned sign = 1U << (format->exponent_bits + format->fraction_bits);
        for (unsigned bits = 0; bits <= format->largest; bits++) {
            float value = (float)meaning(format, bits);
            float middle = (float)((value + meaning(format, bits + 1)) / 2);
            if (widened(format, bits) != value || widened(format, bits | sign) != -value ||
                narrowed(format, -value) != (bits | sign) ||
                narrowed(format, nextafterf(middle, 0)) != bits ||
                narrowed(format, middle) != bits + bits % 2 ||
                narrowed(format, nextafterf(middle, INFINITY)) != bits + 1)
                cr_assert_fail("%s %#x", sg_dtype_name(format->dtype), bits);
        }
        float beyond = widened(format, narrowed(format, -INFINITY));
        cr_assert(format->dtype == SG_F8E4M3 ? isnan(beyond) : beyond == -INFINITY);
        cr_assert(isnan(widened(format, narrowed(format, NAN))));
    }
}

Test(elements, convert_between_kinds_at_any_alignment) {
    enum { COUNT = BATCH + 5 };
    double values[COUNT] = {[BATCH] = -2.9, 0.25, NAN, 1e300, 258};
    char unaligned[sizeof values + 1];
    int64_t whole[COUNT];
    uint8_t bytes[COUNT], flags[COUNT];
    memcpy(unaligned + 1, values, sizeof values);
    sg_convert(whole, SG_I64, unaligned + 1, SG_F64, COUNT);
    sg_convert(flags, SG_BOOL, unaligned + 1, SG_F64, COUNT);
    sg_convert(bytes, SG_U8, whole, SG_I64, COUNT);
    cr_assert_arr_eq(whole + BATCH, ((int64_t[]){-2, 0, 0, INT64_MAX, 258}), 5 * sizeof *whole);
    cr_assert_arr_eq(flags + BATCH - 1, ((uint8_t[]){0, 1, 1, 1, 1, 1}), 6);
    cr_assert_arr_eq(bytes + BATCH, ((uint8_t[]){254, 0, 0, 255, 2}), 5);
}

static double folded(sg_dtype dtype, sg_reduction reduction, const double *terms, int count) {
    double stored[8], result;
    sg_convert(stored, dtype, terms, SG_F64, (size_t)count);
    sg_host_reduce(NULL, &(sg_fold){stored, stored, (char *)stored + sg_dtype_size(dtype), 0, count,
                                    1, dtype, reduction, 1, 1});
    sg_convert(&result, SG_F64, stored, dtype, 1);
    return result;
}

Test(elements, reductions_round_once_wrap_and_keep_nan) {
    cr_assert_eq(folded(SG_BF16, SG_SUM, (double[]){256, 1, 1}, 3), 258);
    cr_assert_eq(folded(SG_I8, SG_SUM, (double[]){100, 100}, 2), -56);
    cr_assert_eq(folded(SG_I64, SG_PROD, (double[]){0x1p62, 4}, 2), 0);
    for (int reduction = SG_MAX; reduction <= SG_MIN; reduction++) {
        cr_assert(isnan(folded(SG_F32, (sg_reduction)reduction, (double[]){NAN, 1}, 2)));
        cr_assert(isnan(folded(SG_F16, (sg_reduction)reduction, (double[]){1, NAN, 2}, 3)));
    }
}

Test(elements, identities_of_extremes_lie_beyond_every_value) {
    static const double highest[SG_DTYPE_COUNT] = {INFINITY,  INFINITY, INFINITY,  INFINITY,
                                                   448,       INFINITY, 0x1p63,    INT32_MAX,
                                                   INT16_MAX, INT8_MAX, UINT8_MAX, 1};
    for (sg_dtype dtype = SG_F64; dtype <= SG_BOOL; dtype++) {
        double stored, top, bottom;
        sg_host_device.fill(NULL, &stored, 1, sg_dtype_size(dtype),
                            sg_identity_bits(dtype, SG_MIN));
        sg_convert(&top, SG_F64, &stored, dtype, 1);
        sg_host_device.fill(NULL, &stored, 1, sg_dtype_size(dtype),
                            sg_identity_bits(dtype, SG_MAX));
        sg_convert(&bottom, SG_F64, &stored, dtype, 1);
        cr_assert_eq(top, highest[dtype]);
        cr_assert_eq(bottom, dtype >= SG_U8 ? 0 : -top - !sg_dtype_is_float(dtype));
    }
}

Test(elements, convert_to_and_from_complex_numbers) {
    float pairs[4] = {1.5F, -2, 0, 3};
    double wide[4];
    uint8_t flags[2];
    sg_convert(wide, SG_C128, pairs, SG_C64, 2);
    cr_assert_arr_eq(wide, ((double[]){1.5, -2, 0, 3}), sizeof wide);
    sg_convert(wide, SG_F64, pairs, SG_C64, 2);
    cr_assert(wide[0] == 1.5 && wide[1] == 0);
    sg_convert(flags, SG_BOOL, pairs, SG_C64, 2);
    sg_convert(pairs, SG_C64, flags, SG_BOOL, 2);
    cr_assert_arr_eq(pairs, ((float[]){1, 0, 1, 0}), sizeof pairs);
}
