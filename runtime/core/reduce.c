// Reductions in host memory. Narrow types are rounded once, after the last term.
#include "element.h"
#include "host.h"

// `result` may be either operand.
typedef void Combine(void *result, const void *left, const void *right, sg_reduction reduction,
                     size_t count);

#define COMBINE_ALL(name, expression)                                                              \
    for (size_t i = 0; reduction == (name) && i < count; i++) {                                    \
        Wide a = ((const Wide *)left)[i], b = ((const Wide *)right)[i];                            \
        ((Wide *)result)[i] = (Wide)(expression);                                                  \
    }

#define DEFINE_COMBINE(function, WideType, RingType)                                               \
    static void function(void *result, const void *left, const void *right,                        \
                         sg_reduction reduction, size_t count) {                                   \
        typedef WideType Wide;                                                                     \
        typedef RingType Ring;                                                                     \
        EACH_REDUCTION(COMBINE_ALL)                                                                \
    }

DEFINE_COMBINE(combine_f64, double, double)
DEFINE_COMBINE(combine_f32, float, float)
DEFINE_COMBINE(combine_i64, int64_t, uint64_t)

static void rescale(Batch *batch, sg_dtype wide, int multiplier, int divisor, size_t count) {
    for (size_t i = 0; wide == SG_F64 && i < count; i++)
        batch->f64[i] = batch->f64[i] * multiplier / divisor;
    for (size_t i = 0; wide == SG_F32 && i < count; i++)
        batch->f32[i] = batch->f32[i] * (float)multiplier / (float)divisor;
    for (size_t i = 0; wide == SG_I64 && i < count; i++)
        batch->i64[i] = (int64_t)((uint64_t)batch->i64[i] * (uint64_t)multiplier) / divisor;
}

static const char *term_at(const sg_fold *fold, int term, size_t size) {
    if (term == fold->own_index)
        return fold->own;
    size_t before = (size_t)(term - (term > fold->own_index));
    return (const char *)fold->others + before * (size_t)fold->count * size;
}

static void reduce_batch(const sg_fold *fold, size_t start, size_t count) {
    sg_dtype wide = sg_wide_dtype(fold->dtype);
    Combine *combine = wide == SG_F64 ? combine_f64 : wide == SG_F32 ? combine_f32 : combine_i64;
    size_t size = sg_dtype_size(fold->dtype);
    char *target = (char *)fold->target + start * size;
    bool scaled = fold->multiplier != fold->divisor;
    // Elements that are already wide are read where they lie, and the last term goes straight out.
    bool in_place = wide == fold->dtype && !scaled && fold->term_count > 1;

    Batch total, widened;
    const void *so_far = term_at(fold, 0, size) + start * size;
    if (!in_place) {
        sg_widen(&total, so_far, fold->dtype, count);
        so_far = &total;
    }
    for (int term = 1; term < fold->term_count; term++, so_far = &total) {
        const void *next = term_at(fold, term, size) + start * size;
        if (wide != fold->dtype) {
            sg_widen(&widened, next, fold->dtype, count);
            next = &widened;
        }
        bool last = in_place && term == fold->term_count - 1;
        combine(last ? (void *)target : &total, so_far, next, fold->reduction, count);
    }
    if (scaled)
        rescale(&total, wide, fold->multiplier, fold->divisor, count);
    if (!in_place)
        sg_narrow(target, &total, fold->dtype, count);
}

void sg_host_reduce(void *self, const sg_fold *fold) {
    (void)self;
    sg_fold reals = sg_fold_of_reals(fold);
    size_t count = (size_t)reals.count;
    for (size_t done = 0; done < count; done += BATCH)
        reduce_batch(&reals, done, count - done < BATCH ? count - done : BATCH);
}
