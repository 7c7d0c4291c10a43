#include "suite.h"

#include "model.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int report_failure(const char *file, int line, const char *format, ...) {
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    fprintf(stderr, "%s:%d: %s\n", file, line, message);
    return 1;
}

void harness_copy(const Harness *harness, void *target, const void *source, size_t bytes) {
    if (harness->copy)
        harness->copy(target, source, bytes);
    else
        memcpy(target, source, bytes);
}

int check_random_samples(const Harness *harness, uint64_t first_seed, int count) {
    int failures = 0;
    for (uint64_t seed = first_seed; seed < first_seed + (uint64_t)count; seed++) {
        Sample sample;
        sample_random(&sample, seed, harness->transport->size);
        Variant variant = {seed % 5 == 0, seed % 2 * small_rounds(harness->transport),
                           seed % 3 == 0, .bundle = {.is_in_place = seed % 4 < 2}};
        failures += CHECK(!check_samples(harness, &sample, 1, variant), "seed %d", (int)seed);
    }
    return failures;
}

static bool is_small(const Sample *sample) {
    int64_t numel = 1;
    for (int dim = 0; dim < sample->shape.dim_count; dim++)
        numel *= sample->shape.dims[dim];
    return numel < 600;
}

int check_bundles(const Harness *harness, uint64_t first_seed, int count) {
    enum { SAMPLES = 100 };
    int failures = 0;
    Sample *samples = must_allocate(SAMPLES, sizeof *samples);
    for (uint64_t seed = first_seed; seed < first_seed + (uint64_t)count; seed++) {
        Sample first;
        sample_random(&first, seed, harness->transport->size);
        for (uint64_t made = 0, next = seed << 16; made < SAMPLES; made += is_small(&samples[made]))
            sample_random_on(&samples[made], next++, &first.plan.mesh);
        Variant variant = {
            .scratch_limit = seed % 3 ? small_rounds(harness->transport) << (seed % 3 - 1) * 6 : 0,
            .is_plain = seed % 4 == 3,
            .bundle = {.has_buckets = seed % 2,
                       .is_in_place = true,
                       .lag_seed = 1 + seed + (uint64_t)harness->transport->rank}};
        failures += CHECK(!check_samples(harness, samples, SAMPLES, variant), "seed %d", (int)seed);
    }
    free(samples);
    return failures;
}

int check_all(const Harness *harness, uint64_t first_seed, int sample_count) {
    int failures = check_random_samples(harness, first_seed, sample_count);
    failures += check_replicas(harness);
    failures += check_halos(harness);
    failures += check_overlap(harness);
    failures += check_bundles(harness, first_seed, harness->transport->size <= 4 ? 4 : 2);
    failures += check_independence(harness);
    failures += check_leaving(harness);
    return failures + check_faults(harness);
}
