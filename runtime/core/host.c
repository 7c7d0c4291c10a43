#include "host.h"

#include "numbers.h"

#include <stdlib.h>
#include <string.h>

// calloc() zeroes pages only as they are used. What it returned is kept just before the data.
static void *host_allocate(void *self, size_t bytes) {
    (void)self;
    char *block = calloc(1, size_sum(bytes, SG_ALIGNMENT));
    if (!block)
        return NULL;
    char *data = block + (SG_ALIGNMENT - (uintptr_t)block % SG_ALIGNMENT);
    ((void **)data)[-1] = block;
    return data;
}

static void host_release(void *self, void *data) {
    (void)self;
    free(((void **)data)[-1]);
}

static inline void copy_runs(char *target, const char *source, struct sg_loop loop, size_t run) {
    for (int64_t i = 0; i < loop.count; i++)
        memcpy(target + i * loop.target_stride, source + i * loop.source_stride, run);
}

// With its length a constant, a short run is copied without a call.
static void copy_innermost(char *target, const char *source, struct sg_loop loop, size_t run) {
    if (run == 1)
        copy_runs(target, source, loop, 1);
    else if (run == 2)
        copy_runs(target, source, loop, 2);
    else if (run == 4)
        copy_runs(target, source, loop, 4);
    else if (run == 8)
        copy_runs(target, source, loop, 8);
    else if (run == 16)
        copy_runs(target, source, loop, 16);
    else
        copy_runs(target, source, loop, run);
}

static void copy_loops(char *target, const char *source, const sg_box *box, int depth) {
    struct sg_loop loop = box->loops[depth];
    if (!depth)
        copy_innermost(target, source, loop, (size_t)box->run);
    for (int64_t i = 0; depth && i < loop.count; i++)
        copy_loops(target + i * loop.target_stride, source + i * loop.source_stride, box,
                   depth - 1);
}

static void host_copy(void *self, const sg_box *box) {
    (void)self;
    if (box->loop_count)
        copy_loops(box->target, box->source, box, box->loop_count - 1);
    else
        memcpy(box->target, box->source, (size_t)box->run);
}

static void host_fill(void *self, void *target, int64_t count, size_t size, uint64_t bits) {
    (void)self;
    if (!bits || size == 1)
        memset(target, (int)(bits & 0xff), (size_t)count * size);
    for (int64_t i = 0; bits && size == 2 && i < count; i++)
        ((uint16_t *)target)[i] = (uint16_t)bits;
    for (int64_t i = 0; bits && size == 4 && i < count; i++)
        ((uint32_t *)target)[i] = (uint32_t)bits;
    for (int64_t i = 0; bits && size == 8 && i < count; i++)
        ((uint64_t *)target)[i] = bits;
}

const sg_device sg_host_device = {host_allocate, host_release, host_copy, sg_host_reduce,
                                  .fill = host_fill};
