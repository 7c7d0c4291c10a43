#include "shardgen/convert.h"

#include "element.h"
#include "host.h"

sg_dtype sg_wide_dtype(sg_dtype dtype) {
    if (dtype == SG_F64 || sg_dtype_is_complex(dtype))
        return dtype;
    return sg_dtype_is_float(dtype) ? SG_F32 : SG_I64;
}

#define CONVERT_ALL(From, source, To, target, expression)                                          \
    for (size_t i = 0; i < count; i++) {                                                           \
        From x;                                                                                    \
        memcpy(&x, (const char *)(source) + i * sizeof x, sizeof x);                               \
        To y = (To)(expression);                                                                   \
        memcpy((char *)(target) + i * sizeof y, &y, sizeof y);                                     \
    }

void sg_widen(void *restrict wide, const void *restrict from, sg_dtype dtype, size_t count) {
#define WIDEN(name, Stored, Wide, widened, narrowed)                                               \
    if (dtype == (name))                                                                           \
    CONVERT_ALL(Stored, from, Wide, wide, widened)
    EACH_DTYPE(WIDEN)
    if (sg_dtype_is_complex(dtype))
        memcpy(wide, from, count * sg_dtype_size(dtype));
}

void sg_narrow(void *restrict to, const void *restrict wide, sg_dtype dtype, size_t count) {
#define NARROW(name, Stored, Wide, widened, narrowed)                                              \
    if (dtype == (name))                                                                           \
    CONVERT_ALL(Wide, wide, Stored, to, narrowed)
    EACH_DTYPE(NARROW)
    if (sg_dtype_is_complex(dtype))
        memcpy(to, wide, count * sg_dtype_size(dtype));
}

static int64_t truncated(double value, sg_dtype dtype) {
    if (dtype == SG_BOOL)
        return value != 0;
    if (is_nan(value))
        return 0;
    return value >= 0x1p63 ? INT64_MAX : value < -0x1p63 ? INT64_MIN : (int64_t)value;
}

// From one type for arithmetic to another: that of `to_type`.
static void recast(Batch *to, sg_dtype to_type, const Batch *from, sg_dtype wide, size_t count) {
    for (size_t i = 0; i < count; i++) {
        double value = wide == SG_F64   ? from->f64[i]
                       : wide == SG_F32 ? from->f32[i]
                                        : (double)from->i64[i];
        if (to_type == SG_F64)
            to->f64[i] = value;
        else if (sg_dtype_is_float(to_type))
            to->f32[i] = wide == SG_I64 ? (float)from->i64[i] : (float)value;
        else
            to->i64[i] = truncated(value, to_type);
    }
}

static void convert_batch(void *to, sg_dtype to_type, const void *from, sg_dtype from_type,
                          size_t count) {
    Batch wide, other;
    sg_widen(&wide, from, from_type, count);
    bool alike = sg_wide_dtype(from_type) == sg_wide_dtype(to_type);
    if (!alike)
        recast(&other, to_type, &wide, sg_wide_dtype(from_type), count);
    sg_narrow(to, alike ? &wide : &other, to_type, count);
}

static void convert_reals(void *to, sg_dtype to_type, const void *from, sg_dtype from_type,
                          size_t count) {
    size_t to_size = sg_dtype_size(to_type), from_size = sg_dtype_size(from_type);
    if (count && to_type == from_type)
        memcpy(to, from, count * to_size);
    else if (to_type == sg_wide_dtype(from_type))
        sg_widen(to, from, from_type, count);
    else if (from_type == sg_wide_dtype(to_type))
        sg_narrow(to, from, to_type, count);
    else
        for (size_t done = 0; done < count; done += BATCH)
            convert_batch((char *)to + done * to_size, to_type,
                          (const char *)from + done * from_size, from_type,
                          count - done < BATCH ? count - done : BATCH);
}

void sg_convert(void *to, sg_dtype to_type, const void *from, sg_dtype from_type, size_t count) {
    sg_dtype to_real = sg_dtype_real(to_type), from_real = sg_dtype_real(from_type);
    if (sg_dtype_is_complex(to_type) == sg_dtype_is_complex(from_type)) {
        convert_reals(to, to_real, from, from_real, count << sg_dtype_is_complex(to_type));
        return;
    }
    for (size_t i = 0; i < count; i++) {
        double parts[2] = {0};
        convert_reals(parts, SG_F64, (const char *)from + i * sg_dtype_size(from_type), from_real,
                      1 + sg_dtype_is_complex(from_type));
        parts[0] = to_type == SG_BOOL ? parts[0] != 0 || parts[1] != 0 : parts[0];
        convert_reals((char *)to + i * sg_dtype_size(to_type), to_real, parts, SG_F64,
                      1 + sg_dtype_is_complex(to_type));
    }
}
