// The work that moves do within one rank's memory. A transport for an accelerator supplies its own,
// which may queue the work, in order with its transfers, and return at once.
#ifndef SHARDGEN_DEVICE_H
#define SHARDGEN_DEVICE_H

#include "shardgen/layout.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { SG_BOX_LOOPS = 4 };

// A copy of `run` bytes within nested loops, the innermost first. Strides are in bytes.
typedef struct sg_box {
    void *target;
    const void *source;
    int64_t run;
    int loop_count;
    struct sg_loop {
        int64_t count, target_stride, source_stride;
    } loops[SG_BOX_LOOPS];
} sg_box;

// target = (the terms, reduced in order) * multiplier / divisor, for each of `count` elements.
// Term `own_index` is at `own`; the rest lie end to end at `others`. Any one may be at `target`.
typedef struct sg_fold {
    void *target;
    const void *own, *others;
    int own_index, term_count;
    int64_t count;
    sg_dtype dtype;
    sg_reduction reduction; // never SG_AVG, which is a sum with a divisor
    int multiplier, divisor;
} sg_fold;

// Complex numbers are only ever summed, so their fold is one of twice as many real numbers.
static inline sg_fold sg_fold_of_reals(const sg_fold *fold) {
    sg_fold reals = *fold;
    reals.dtype = sg_dtype_real(fold->dtype);
    reals.count *= 1 + sg_dtype_is_complex(fold->dtype);
    return reals;
}

// Each gets the transport's `self`. Work that fails is reported by the transport's next call.
typedef struct sg_device {
    void *(*allocate)(void *self, size_t bytes); // zeroed by the time it returns; NULL: no room
    void (*release)(void *self, void *data);
    void (*copy)(void *self, const sg_box *box);
    void (*fold)(void *self, const sg_fold *fold);

    // Writes `count` elements of `size` bytes, each the low bits of `bits`, which is 0 for a
    // complex type.
    void (*fill)(void *self, void *target, int64_t count, size_t size, uint64_t bits);

    // Optional, for checkpoints and routed experts. Copies from the device's memory to the host's,
    // or back, after the work that is queued, and waits for that. Returns NULL, or a message that
    // says what failed.
    const char *(*copy_with_host)(void *self, void *target, const void *source, size_t bytes);
} sg_device;

enum { SG_ALIGNMENT = 256 }; // of what is allocated, and of each buffer within the arena

#ifdef __cplusplus
}
#endif
#endif
