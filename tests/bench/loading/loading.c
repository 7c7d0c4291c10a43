// Times loading one rank's shard of a 512 MiB checkpoint, beside one read() of as many consecutive
// bytes: first from the page cache, where the loader's own work shows most, and then from disk.
#include "timing.h"

#include <fcntl.h>
#include <shardgen/checkpoint.h>
#include <string.h>
#include <unistd.h>

enum { ROWS = 65536, COLUMNS = 4096, BYTES = ROWS * COLUMNS * 2, REPEATS = 5 };

typedef struct Case {
    const char *name;
    int ranks, dim, pieces;
    sg_dtype dtype;
    bool transposed;
} Case;

static const Case cases[] = {
    {"whole", 1, 0, 1, SG_BF16, false},
    {"rows, 4 ranks", 4, 0, 1, SG_BF16, false},
    {"fused rows, 4 ranks", 4, 0, 2, SG_BF16, false},
    {"columns, 2 ranks", 2, 1, 1, SG_BF16, false},
    {"columns, 8 ranks", 8, 1, 1, SG_BF16, false},
    {"rows, 4 ranks, to f32", 4, 0, 1, SG_F32, false},
    {"transposed columns, 4 ranks", 4, 1, 1, SG_BF16, true},
};

static void write_checkpoint(FILE *out, const void *values) {
    char header[128];
    uint64_t length =
        (uint64_t)snprintf(header, sizeof header,
                           "{\"w\":{\"dtype\":\"BF16\",\"shape\":[%d,%d],\"data_offsets\":[0,%d]}}",
                           ROWS, COLUMNS, BYTES);
    require(out && fwrite(&length, sizeof length, 1, out) && fputs(header, out) >= 0 &&
                fwrite(values, BYTES, 1, out) && fclose(out) == 0,
            "cannot write the checkpoint");
}

static double time_loading(const char *path, const Case *test, void *buffer) {
    sg_shape shape = {.dim_count = 2, .dims = {ROWS, COLUMNS}};
    if (test->transposed)
        shape = (sg_shape){.dim_count = 2, .dims = {COLUMNS, ROWS}};
    sg_checkpoint_names names = {(const char *[]){test->transposed ? "transpose(w)" : "w"}, 1};
    sg_placement split = {.pieces = test->pieces, .block = 1, .copies = 1, .dim = test->dim};
    sg_tensor tensor = {"w", SG_PARAM, test->dtype, &shape, &split, &names, false};
    sg_plan plan = {
        .mesh = {1, {test->ranks}, {"tp"}, NULL}, .tensors = &tensor, .tensor_count = 1};
    sg_view view;
    sg_view_init(&view, &plan, test->ranks - 1);
    sg_error error;
    double start = seconds();
    sg_checkpoint *checkpoint = sg_checkpoint_open(path, &error);
    require(checkpoint && sg_load_tensor(checkpoint, &view, 0, buffer, BYTES,
                                         &(sg_load_options){.convert = true}, &error) == SG_OK,
            error.message);
    sg_checkpoint_close(checkpoint);
    return seconds() - start;
}

static double time_reading(const char *path, size_t bytes, void *buffer) {
    double start = seconds();
    int file = open(path, O_RDONLY);
    require(read(file, buffer, bytes) == (ssize_t)bytes, "cannot read the checkpoint");
    close(file);
    return seconds() - start;
}

static void forget(const char *path) {
    int file = open(path, O_RDONLY);
    require(fsync(file) == 0 && posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0,
            "cannot drop the checkpoint from the page cache");
    close(file);
}

static void print_times(const char *path, const Case *test, bool cold, void *buffer) {
    double loading = 1e9, reading = 1e9;
    for (int i = 0; i < REPEATS; i++) {
        if (cold)
            forget(path);
        double load = time_loading(path, test, buffer);
        if (cold)
            forget(path);
        double read = time_reading(path, BYTES / (size_t)test->ranks, buffer);
        loading = load < loading ? load : loading;
        reading = read < reading ? read : reading;
    }
    printf("| %s | %s | %d | %.1f | %.1f | %.2f |\n", test->name, cold ? "disk" : "cache",
           (BYTES >> 20) / test->ranks, loading * 1e3, reading * 1e3, loading / reading);
}

int main(void) {
    char path[] = "loading-XXXXXX", *buffer = malloc(BYTES);
    require(buffer, "out of memory");
    write_checkpoint(fdopen(mkstemp(path), "wb"), memset(buffer, 0x3c, BYTES));
    puts("| Shard | From | MiB | Loading, ms | read(), ms | Ratio |\n|---|---|---|---|---|---|");
    for (int cold = false; cold <= true; cold++)
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
            print_times(path, &cases[i], cold, buffer);
    unlink(path);
    free(buffer);
    return 0;
}
