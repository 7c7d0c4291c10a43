// Times saving a tensor of 256 MiB from four ranks, beside one write() and fsync() of as many
// bytes, and beside each rank writing the runs of its own shard. Then resuming, beside one read().
#include "timing.h"

#include <fcntl.h>
#include <shardgen/checkpoint.h>
#include <shardgen/threads.h>
#include <string.h>
#include <unistd.h>

enum { ROWS = 65536, COLUMNS = 1024, BYTES = ROWS * COLUMNS * 4, RANKS = 4, REPEATS = 5 };
enum { SAVE, WRITE, WRITE_RUNS, RESUME, READ, WAY_COUNT };

typedef struct Case {
    const char *name;
    sg_placement placement;
    double times[WAY_COUNT];
} Case;

typedef struct Output {
    const float *shard;
    int file;
} Output;

static const char path[] = "saving.safetensors";

static bool write_run(void *user, int64_t whole_offset, int64_t shard_offset, int64_t count) {
    const Output *to = user;
    return pwrite(to->file, to->shard + shard_offset, (size_t)count * 4, whole_offset * 4) > 0;
}

static void transfer(int way, sg_context *context, char *whole) {
    sg_error error = {.message = "cannot use the file"};
    sg_operand shard = sg_shard(sg_view_of(context), 0);
    bool done = true, is_first = !sg_view_of(context)->rank;
    int file = way == SAVE ? -1 : open(path, O_RDWR | O_CREAT, 0600);
    if (way == SAVE) {
        done = !sg_save(context, path, NULL, &error);
    } else if (way == RESUME) {
        sg_checkpoint *checkpoint = sg_checkpoint_open(path, &error);
        done = checkpoint && !sg_resume(checkpoint, context, NULL, &error);
        sg_checkpoint_close(checkpoint);
    } else if (way == WRITE && is_first) {
        done = write(file, whole, BYTES) == BYTES && !fsync(file);
    } else if (way == READ && is_first) {
        done = read(file, whole, BYTES) == BYTES;
    } else if (way == WRITE_RUNS && sg_owns_shard(sg_view_of(context), 0)) {
        done = sg_each_run(&shard, write_run, &(Output){sg_data(context, 0), file}) && !fsync(file);
    }
    require(done && (file < 0 || !close(file)), error.message);
}

static double when_all_are_here(const sg_transport *transport) {
    transport->agree(transport->self, (uint64_t[SG_AGREE_COUNT]){0});
    return seconds();
}

static int time_case(const sg_transport *transport, void *user) {
    static const int order[] = {WRITE, WRITE_RUNS, SAVE, RESUME, READ};
    Case *test = user;
    sg_shape shape = {.dim_count = 2, .dims = {ROWS, COLUMNS}};
    sg_tensor tensor = {"w", SG_PARAM, SG_F32, &shape, &test->placement, NULL, false};
    sg_plan plan = {SG_FORMAT, "bench", {1, {RANKS}, {"dp"}, NULL}, &tensor, .tensor_count = 1};
    sg_context *context = sg_create(&plan, &(sg_options){.transport = transport}, NULL);
    char *whole = malloc(transport->rank ? 1 : BYTES);
    require(whole && context && !sg_allocate(context), "out of memory");
    memset(whole, 0x3c, transport->rank ? 1 : BYTES);
    memset(sg_data(context, 0), 0x3c, sg_local_bytes(sg_view_of(context), 0));
    for (int i = 0; i < REPEATS * WAY_COUNT; i++) {
        int way = order[i % WAY_COUNT];
        if (way == WRITE_RUNS && (test->placement.reduction || i >= WAY_COUNT))
            continue;
        if (!transport->rank && way < RESUME)
            unlink(path);
        double start = when_all_are_here(transport);
        transfer(way, context, whole);
        double time = when_all_are_here(transport) - start;
        if (!transport->rank && (i < WAY_COUNT || time < test->times[way]))
            test->times[way] = time;
    }
    free(whole);
    sg_destroy(context);
    return 0;
}

int main(void) {
    Case cases[] = {
        {"rows", .placement = {1, 1, 1, .dim = 0}},
        {"columns, in runs of 1 KiB", .placement = {1, 1, 1, .dim = 1}},
        {"strided, in runs of 64 bytes", .placement = {COLUMNS / 64, 1, 1, .dim = 1}},
        {"replicated", .placement = {0}},
        {"partial", .placement = {.reduction = SG_SUM}},
    };
    puts("| Shards | Saving, ms | write(), ms | Ratio | Run by run, ms | Resuming, ms | read(), ms "
         "|\n"
         "|---|---|---|---|---|---|---|");
    for (Case *test = cases; test < cases + sizeof cases / sizeof *cases; test++) {
        require(!sg_threads_run(RANKS, time_case, test), "cannot start the ranks");
        const double *times = test->times;
        char by_runs[16] = "-";
        if (!test->placement.reduction)
            snprintf(by_runs, sizeof by_runs, "%.0f", times[WRITE_RUNS] * 1e3);
        printf("| %s | %.0f | %.0f | %.2f | %s | %.0f | %.0f |\n", test->name, times[SAVE] * 1e3,
               times[WRITE] * 1e3, times[SAVE] / times[WRITE], by_runs, times[RESUME] * 1e3,
               times[READ] * 1e3);
    }
    return unlink(path);
}
