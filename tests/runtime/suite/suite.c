#include "suite.h"

#include <stdarg.h>
#include <stdio.h>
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
        failures += CHECK(!check_sample(harness, &sample, seed % 5 == 0), "seed %d", (int)seed);
    }
    return failures;
}

int check_all(const Harness *harness, uint64_t first_seed, int sample_count) {
    int failures = check_random_samples(harness, first_seed, sample_count);
    failures += check_replicas(harness);
    failures += check_overlap(harness);
    failures += check_leaving(harness);
    return failures + check_faults(harness);
}
