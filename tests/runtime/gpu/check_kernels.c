#include "gpu.h"
#include "host.h"
#include "shardgen/convert.h"
#include "suite/model.h"

#include <stdlib.h>
#include <string.h>

enum { ROOM = 1 << 20, HALF = ROOM / 2 };

// The same bytes on the host and on the GPU. Work reads the first half and writes the second.
typedef struct Twins {
    const Harness *harness;
    const sg_transport *transport;
    char *host, *gpu, *fetched;
    Random random;
} Twins;

static int compare(const Twins *twins, const char *work, int round) {
    harness_copy(twins->harness, twins->fetched, twins->gpu, ROOM);
    return CHECK(memcmp(twins->fetched, twins->host, ROOM) == 0, "%s %d differs", work, round);
}

static int check_copy(Twins *twins, int round) {
    Random *random = &twins->random;
    int word = 1 << random_between(random, 0, 4);
    sg_box box = {.run = (int64_t)word * random_between(random, 1, 9),
                  .loop_count = random_between(random, 0, SG_BOX_LOOPS)};
    int64_t source_span = box.run, target_span = box.run;
    for (struct sg_loop *loop = box.loops; loop < box.loops + box.loop_count; loop++) {
        *loop = (struct sg_loop){random_between(random, 1, box.loop_count > 2 ? 6 : 50),
                                 target_span + (int64_t)word * random_between(random, 0, 1),
                                 source_span + (int64_t)word * random_between(random, 0, 2)};
        source_span = loop->count * loop->source_stride;
        target_span = loop->count * loop->target_stride;
    }
    int source = word * random_between(random, 0, 99), target = HALF + word * (round % 7);
    box.source = twins->host + source;
    box.target = twins->host + target;
    sg_host_device.copy(NULL, &box);
    box.source = twins->gpu + source;
    box.target = twins->gpu + target;
    twins->transport->device->copy(twins->transport->self, &box);
    return compare(twins, "copy", round);
}

static void fold_within(const sg_device *device, void *self, sg_fold fold, char *memory) {
    fold.own = memory;
    fold.others = memory + (size_t)fold.count * sg_dtype_size(fold.dtype);
    fold.target = memory + HALF;
    device->fold(self, &fold);
}

static int check_fold(Twins *twins, int round) {
    Random *random = &twins->random;
    sg_fold fold = {.term_count = 1 + round % 5,
                    .own_index = random_between(random, 0, round % 5),
                    .count = round / (SG_BOOL + 1) % 2 ? 2048 : 1001,
                    .dtype = (sg_dtype)(round % (SG_BOOL + 1)),
                    .reduction = (sg_reduction)random_between(random, SG_SUM, SG_ANY),
                    .multiplier = 1,
                    .divisor = 1};
    if (fold.reduction == SG_AVG) {
        fold.reduction = SG_SUM;
        fold.multiplier = random_between(random, 1, 2);
        fold.divisor = 3;
    }
    for (int64_t i = 0; i < fold.count * fold.term_count; i++) {
        double value = random_between(random, -300, 300) / 101.0;
        sg_convert(twins->host + (size_t)i * sg_dtype_size(fold.dtype), fold.dtype, &value, SG_F64,
                   1);
    }
    harness_copy(twins->harness, twins->gpu, twins->host, ROOM);
    fold_within(&sg_host_device, NULL, fold, twins->host);
    fold_within(twins->transport->device, twins->transport->self, fold, twins->gpu);
    return compare(twins, "fold", round);
}

// More single bytes than a kernel numbers in one launch.
static int check_large_copy(const Twins *twins) {
    const sg_device *device = twins->transport->device;
    void *self = twins->transport->self;
    const int64_t rows = 2049, run = (1 << 20) + 1, source_bytes = rows * (run + 2);
    char *source = device->allocate(self, (size_t)(source_bytes + rows * run)), found[3];
    if (!source)
        return CHECK(false, "the GPU lacks 4 GB");
    char *target = source + source_bytes;
    device->fill(self, source + source_bytes - run - 2, run, 1, 9);
    device->copy(self, &(sg_box){target, source, run, 1, {{rows, run, run + 2}}});
    harness_copy(twins->harness, found, target + (rows - 1) * run - 1, 2);
    harness_copy(twins->harness, found + 2, target + rows * run - 1, 1);
    device->release(self, source);
    return CHECK(memcmp(found, (char[]){0, 9, 9}, 3) == 0, "the last row is misplaced");
}

int check_kernels(const Harness *harness) {
    const sg_transport *transport = harness->transport;
    Twins twins = {harness,
                   transport,
                   must_allocate(ROOM, 1),
                   transport->device->allocate(transport->self, ROOM),
                   must_allocate(ROOM, 1),
                   {8}};
    for (int i = 0; i < ROOM; i++)
        twins.host[i] = (char)random_between(&twins.random, 0, 127);
    harness_copy(harness, twins.gpu, twins.host, ROOM);
    int failures = 0;
    for (int round = 0; round < 300 && !failures; round++)
        failures += check_copy(&twins, round);
    for (int round = 0; round < 720 && !failures; round++)
        failures += check_fold(&twins, round);
    failures += check_large_copy(&twins);
    transport->device->release(transport->self, twins.gpu);
    free(twins.host);
    free(twins.fetched);
    return failures;
}
