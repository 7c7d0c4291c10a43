// The runtime's other calls, each at one size and at a much larger one.
#include "shardgen/convert.h"
#include "shardgen/threads.h"
#include "suite/model.h"
#include "suite/sample.h"
#include "suite/tower.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 9 };

static double time_median(Work *work, void *user, int calls) {
    double seconds[ROUNDS];
    for (int i = 0; i < ROUNDS; i++)
        seconds[i] = time_calls(work, user, calls);
    return median(seconds, ROUNDS);
}

// One rank of a large world, with a transport that carries nothing, to time the runtime alone.
static const char *skip_start(void *self, const sg_transfer *transfer) {
    (void)self, (void)transfer;
    return NULL;
}

static const char *skip_wait(void *self) {
    (void)self;
    return NULL;
}

static int skip_kernel(const sg_call *call) {
    (void)call;
    return 0;
}

typedef struct Job {
    const sg_plan *plan;
    sg_options options;
    sg_context *context;
    int64_t binds;
} Job;

static void create(void *user) {
    Job *job = user;
    sg_destroy(job->context);
    if (!(job->context = sg_create(job->plan, &job->options, NULL)))
        abort();
}

static void rebind(void *user) {
    Job *job = user;
    sg_bind(job->context, 0, 1 + job->binds++ % TOWER_ROWS);
}

static void run(void *job) {
    if (sg_run(((Job *)job)->context))
        abort();
}

static void time_context(int layers, int ranks) {
    static const sg_kernel kernel = {NULL, skip_kernel, 0};
    sg_transport transport = {.size = ranks, .start = skip_start, .wait = skip_wait};
    Tower tower;
    tower_init(&tower, ranks, layers, SG_F32);
    Job job = {
        &tower.plan, {.transport = &transport, .kernels = &kernel, .kernel_count = 1}, NULL, 0};
    double creating = time_median(create, &job, 1), binding = time_median(rebind, &job, 5);
    sg_allocate(job.context);
    printf(
        "%6d steps, %5d ranks   sg_create %7.2f ms   sg_bind %6.2f us   sg_run %7.0f ns a step\n",
        tower.plan.step_count, ranks, creating * 1e3, binding * 1e6,
        time_median(run, &job, 1) / tower.plan.step_count * 1e9);
    sg_destroy(job.context);
    tower_free(&tower);
}

static int time_empty_runs(const sg_transport *transport, void *user) {
    (void)user;
    Tower tower;
    tower_init(&tower, transport->size, 0, SG_F32);
    Job job = {&tower.plan, {.transport = transport}, NULL, 0};
    create(&job);
    sg_allocate(job.context);
    double seconds = time_median(run, &job, 200);
    if (!transport->rank)
        printf("the handshakes of a run, on %2d threads   %6.2f us\n", transport->size,
               seconds * 1e6);
    sg_destroy(job.context);
    tower_free(&tower);
    return 0;
}

static int time_all_reduce(const sg_transport *transport, void *user) {
    const Sample *sample = user;
    Job job = {&sample->plan, {.transport = transport}, NULL, 0};
    create(&job);
    sg_allocate(job.context);
    double seconds = time_median(run, &job, 1);
    if (!transport->rank)
        printf("a run of one all-reduce of %4d KB, on %4d threads   %7.2f ms\n",
               (int)sample->shape.dims[0] / 256, transport->size, seconds * 1e3);
    sg_destroy(job.context);
    return 0;
}

static int time_many_threads(int ranks, int64_t kilobytes) {
    Sample sample = {.plan.mesh = {1, {ranks}, {"a"}, NULL},
                     .dtype = SG_F32,
                     .shape = {1, {kilobytes * 256}, {0}},
                     .layouts = {{PARTIAL(SG_SUM)}}};
    sample_finish(&sample);
    return sg_threads_run(ranks, time_all_reduce, &sample);
}

typedef struct Cutting {
    sg_view view;
    char *whole, *shard;
    size_t whole_bytes, shard_bytes;
    sg_dtype narrow;
} Cutting;

static void extract(void *user) {
    const Cutting *c = user;
    sg_extract(&c->view, SAMPLE_INPUT, c->whole, c->whole_bytes, c->shard, c->shard_bytes, NULL);
}

static void insert(void *user) {
    const Cutting *c = user;
    sg_insert(&c->view, SAMPLE_INPUT, c->shard, c->shard_bytes, c->whole, c->whole_bytes, NULL);
}

static void copy_plainly(void *user) {
    const Cutting *c = user;
    memcpy(c->shard, c->whole, c->shard_bytes);
}

static void widen(void *user) {
    const Cutting *c = user;
    sg_convert(c->shard, SG_F32, c->whole, c->narrow, c->shard_bytes / sizeof(float));
}

static void query(void *user) {
    int64_t shape[SG_MAX_DIMS];
    sg_local_shape(&((Cutting *)user)->view, SAMPLE_INPUT, shape);
}

// One of four ranks' share of an f32 matrix of 128 MB, against memcpy() of as many bytes.
static void time_shards(Cutting *cutting, int64_t rows, int dim, int64_t pieces) {
    Sample sample = {.plan.mesh = {1, {4}, {"a"}, NULL},
                     .dtype = SG_F32,
                     .shape = {2, {rows, (int64_t)cutting->whole_bytes / 4 / rows}, {0}},
                     .layouts = {{{.pieces = pieces, .block = 1, .copies = 1, .dim = dim}}}};
    sample_finish(&sample);
    sg_view_init(&cutting->view, &sample.plan, 1);
    double plain = time_median(copy_plainly, cutting, 1);
    printf("%7lld rows, SS(%d,%7lld)   sg_extract %5.2f x memcpy   sg_insert %5.2f x   "
           "sg_local_shape %3.0f ns\n",
           (long long)rows, dim, (long long)pieces, time_median(extract, cutting, 1) / plain,
           time_median(insert, cutting, 1) / plain, time_median(query, cutting, 1000) * 1e9);
}

static void time_copies(void) {
    enum { BYTES = 128 << 20 };
    Cutting cutting = {.whole = memset(must_allocate(BYTES, 1), 0x3d, BYTES),
                       .shard = must_allocate(BYTES / 4, 1),
                       .whole_bytes = BYTES,
                       .shard_bytes = BYTES / 4};
    time_shards(&cutting, 4096, 0, 1);
    time_shards(&cutting, 4096, 1, 1);
    time_shards(&cutting, 4096, 1, 32);
    time_shards(&cutting, 1, 1, 1 << 17);
    time_shards(&cutting, 1, 1, 1 << 21);
    for (int dtype = SG_F16; dtype <= SG_F8E4M3; dtype++) {
        cutting.narrow = (sg_dtype)dtype;
        printf("sg_convert from %-6s to f32   %5.2f x memcpy\n", sg_dtype_name(cutting.narrow),
               time_median(widen, &cutting, 1) / time_median(copy_plainly, &cutting, 1));
    }
    free(cutting.whole);
    free(cutting.shard);
}

int main(void) {
    time_context(700, 8);
    time_context(7000, 8);
    time_context(70000, 8);
    time_context(700, 1024);
    time_copies();
    for (int64_t kilobytes = 4; kilobytes <= 64; kilobytes *= 16)
        if (time_many_threads(100, kilobytes) || time_many_threads(1000, kilobytes))
            return 1;
    return sg_threads_run(2, time_empty_runs, NULL) || sg_threads_run(16, time_empty_runs, NULL);
}
