// The NCCL transport's kernels against a device-to-device copy of as many bytes.
#include "shardgen/nccl.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>

enum { BYTES = 256 << 20, REPEATS = 21, TERMS = 4 };

typedef struct Bench {
    sg_transport *transport;
    cudaStream_t stream;
    char *source, *target;
} Bench;

// The median, of one of the two.
static double seconds_of(const Bench *bench, const sg_box *box, const sg_fold *fold) {
    double seconds[REPEATS];
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    for (int i = 0; i < REPEATS; i++) {
        cudaEventRecord(start, bench->stream);
        if (box)
            bench->transport->device->copy(bench->transport->self, box);
        else
            bench->transport->device->fold(bench->transport->self, fold);
        cudaEventRecord(end, bench->stream);
        cudaEventSynchronize(end);
        float milliseconds;
        cudaEventElapsedTime(&milliseconds, start, end);
        seconds[i] = milliseconds / 1e3;
    }
    cudaEventDestroy(start);
    cudaEventDestroy(end);
    return median(seconds, REPEATS);
}

// A box of one run is cudaMemcpyAsync().
static double plain_rate(const Bench *bench) {
    return 2.0 * BYTES /
           seconds_of(bench, &(sg_box){bench->target, bench->source, BYTES, 0, {{0}}}, NULL);
}

// One of four ranks' columns: the runs lie four times their length apart.
static void time_packing(const Bench *bench, int64_t run, double plain) {
    int64_t rows = BYTES / run;
    sg_box pack = {bench->target, bench->source, run, 1, {{rows, run, TERMS * run}}};
    sg_box unpack = {bench->source, bench->target, run, 1, {{rows, TERMS * run, run}}};
    double bytes = 2.0 * (double)(rows * run);
    double packing = bytes / seconds_of(bench, &pack, NULL);
    printf("runs of %7lld B    pack %3.0f%%   unpack %3.0f%%\n", (long long)run,
           100 * packing / plain, 100 * bytes / seconds_of(bench, &unpack, NULL) / plain);
}

static void time_fold(const Bench *bench, sg_dtype dtype, double plain) {
    sg_fold fold = {bench->target,
                    bench->source,
                    bench->source + BYTES,
                    1,
                    TERMS,
                    BYTES / (int64_t)sg_dtype_size(dtype),
                    dtype,
                    SG_SUM,
                    1,
                    1};
    printf("sum of %d in %-4s     %3.0f%%\n", TERMS, sg_dtype_name(dtype),
           100 * (TERMS + 1.0) * BYTES / seconds_of(bench, NULL, &fold) / plain);
}

static bool set_up(Bench *bench, ncclComm_t *comm) {
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    if (ncclCommInitAll(comm, 1, NULL) || cudaStreamCreate(&bench->stream) ||
        !(bench->transport = sg_nccl_create(*comm, bench->stream, NULL)) ||
        cudaMalloc((void **)&bench->source, (TERMS + 1) * (size_t)BYTES))
        return false;
    bench->target = bench->source + TERMS * (size_t)BYTES;
    uint64_t *noise = malloc(BYTES), state = 1;
    for (size_t i = 0; noise && i < BYTES / sizeof *noise; i++)
        noise[i] = state = state * 6364136223846793005U + 1442695040888963407U;
    for (size_t i = 0; noise && i < TERMS; i++)
        cudaMemcpy(bench->source + i * BYTES, noise, BYTES, cudaMemcpyDefault);
    bool has_noise = noise != NULL;
    free(noise);
    return has_noise;
}

int main(void) {
    Bench bench;
    ncclComm_t comm;
    struct cudaDeviceProp gpu;
    int version;
    if (cudaGetDeviceProperties(&gpu, 0) || ncclGetVersion(&version) || !set_up(&bench, &comm)) {
        fputs("no usable GPU\n", stderr);
        return 1;
    }
    double plain = plain_rate(&bench);
    printf("%s, NCCL %d: a copy of %d MB reads and writes %.0f GB/s\n", gpu.name, version,
           BYTES >> 20, plain / 1e9);
    static const int64_t runs[] = {1 << 20, 8192, 2048, 256, 128, 64, 32, 1000, 4100, 25130};
    for (size_t i = 0; i < sizeof runs / sizeof *runs; i++)
        time_packing(&bench, runs[i], plain);
    for (int dtype = SG_F32; dtype <= SG_BF16; dtype++)
        time_fold(&bench, (sg_dtype)dtype, plain);
    const char *problem =
        bench.transport->agree(bench.transport->self, (uint64_t[SG_AGREE_COUNT]){0});
    if (problem)
        fprintf(stderr, "%s\n", problem);
    sg_nccl_destroy(bench.transport);
    return ncclCommDestroy(comm) || problem;
}
