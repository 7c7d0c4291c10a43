// What sg_plan_make() costs for Llama-3 70B, in the plan of examples/llama.
#include <shardgen/planner.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { RUNS = 21 };

static double resident_megabytes(void) {
    long kilobytes = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status) && sscanf(line, "VmRSS: %ld", &kilobytes) < 1)
        continue;
    if (status)
        fclose(status);
    return (double)kilobytes * 1024 / 1e6;
}

static int compare_times(const void *a, const void *b) {
    return (*(const clock_t *)a > *(const clock_t *)b) -
           (*(const clock_t *)a < *(const clock_t *)b);
}

static int measure(const char *tp, const char *pp, const char *chunks, const char *tokens,
                   const char *layers) {
    const char *defines[] = {tp,           pp,           chunks,         tokens,
                             layers,       "WIDTH=8192", "HIDDEN=28672", "HEADS=64",
                             "KV_HEADS=8", "HEAD=128",   "VOCAB=128256", "CONTEXT=8192"};
    clock_t times[RUNS];
    double held = 0;
    for (int run = 0; run < RUNS; run++) {
        sg_error error;
        double before = resident_megabytes();
        clock_t start = clock();
        const sg_plan *plan = sg_plan_make(SOURCE_DIR "/examples/llama/llama.yaml", defines,
                                           sizeof defines / sizeof *defines, &error);
        times[run] = clock() - start;
        if (!plan)
            return fprintf(stderr, "%s\n", error.message);
        held = run ? held : resident_megabytes() - before;
        sg_plan_free(plan);
    }
    qsort(times, RUNS, sizeof *times, compare_times);
    clock_t median = times[RUNS / 2];
    printf("| `%s %s %s %s %s` | %.1f ms | %.0f MB |\n", tp, pp, chunks, tokens, layers,
           1e3 * (double)median / CLOCKS_PER_SEC, held);
    return 0;
}

int main(void) {
    puts("| Plan | CPU time, median | Memory held |\n|---|---|---|");
    return measure("tp=8", "pp=1", "CHUNKS=1", "T={max: 8192}", "LAYERS=80") ||
           measure("tp=8", "pp=1", "CHUNKS=1", "T=1", "LAYERS=80") ||
           measure("tp=7", "pp=1", "CHUNKS=1", "T={max: 8192}", "LAYERS=80") ||
           measure("tp=8", "pp=1", "CHUNKS=1", "T={max: 8192}", "LAYERS=800") ||
           measure("tp=8", "pp=4", "CHUNKS=4", "T={max: 2048}", "LAYERS=80");
}
