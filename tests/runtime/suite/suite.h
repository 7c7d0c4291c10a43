// The tests that every transport must pass. They need only the runtime and the C library, so that
// they run on a machine that has a GPU and little else. All ranks call each one together.
#pragma once

#include "bundle.h"
#include "shardgen/context.h"

typedef struct Harness {
    const sg_transport *transport;

    // Between the host and the transport's memory, in either direction; NULL: memcpy.
    void (*copy)(void *target, const void *source, size_t bytes);

    // Whether any rank says yes. It is a barrier that does not use the transport, as model code may
    // have. NULL: there is none, or sg_destroy() waits for the other ranks.
    bool (*any)(const struct Harness *harness, bool yes);
    void *user;
} Harness;

// Each returns how many checks failed on this rank, after printing them.

// How samples are run. All zeros is one after another, as they are.
typedef struct Variant {
    int overlap;
    size_t scratch_limit;
    bool is_plain; // the transport has `wait`, and neither `progress` nor `fork`
    BundleOptions bundle;
    int64_t most_sent; // if not 0, the bytes that a rank may send in one run
} Variant;

// A `scratch_limit` that takes many rounds, but not thousands: samples grow with the world.
static inline size_t small_rounds(const sg_transport *transport) {
    return (size_t)transport->size * (size_t)transport->size * (size_t)transport->size;
}

// Checks every element at several run-time sizes, and that no rank gets more than it lacks. The
// samples, which have one mesh, make one plan.
int check_samples(const Harness *harness, const Sample *samples, int count, Variant variant);
int check_random_samples(const Harness *harness, uint64_t first_seed, int count);

// A hundred moves at once: in buckets, in rounds, and ended in another order on each rank.
int check_bundles(const Harness *harness, uint64_t first_seed, int count);

// A move ends although its peers are busy, or those of an older move are late. It needs `any`.
int check_independence(const Harness *harness);

// Sums that round come out with the same bits on every rank.
int check_replicas(const Harness *harness);

// Halos are fetched and added up, and shards go round a ring.
int check_halos(const Harness *harness);

// A fault on one rank is an error on all, and the next run works.
int check_faults(const Harness *harness);

// A rank that destroys its contexts early is an error on the others, and the transport still works.
int check_leaving(const Harness *harness);

// One rank's transport fails once it has counted `*countdown` down past 0, which is an error on
// all. That ends the transport, so call this with new ones, from a countdown of 0 until it is 0
// again. It needs `any`. `variant` goes from 0 to below BREAKING_VARIANTS.
enum { BREAKING_VARIANTS = 3 };
int check_breaking(const Harness *harness, int variant, int *countdown);

// Many moves under way at once, started and waited for at different times on different ranks.
int check_overlap(const Harness *harness);

// Messages of more than 2^31 elements. Each rank but the first touches 2 GB.
int check_large(const Harness *harness);

int check_all(const Harness *harness, uint64_t first_seed, int sample_count);

void harness_copy(const Harness *harness, void *target, const void *source, size_t bytes);

// 0 if `holds`; otherwise it prints the message and is 1.
#define CHECK(holds, ...) ((holds) ? 0 : report_failure(__FILE__, __LINE__, __VA_ARGS__))
__attribute__((format(printf, 3, 4))) int report_failure(const char *file, int line,
                                                         const char *format, ...);

// Passes everything on to another transport, and counts.
typedef struct Meter {
    sg_transport transport;
    const sg_transport *inner;
    int64_t sent, received;                // bytes
    int64_t transfers, launches, messages; // of the last, those sent
    int breaches;                          // of the rules in transport.h
} Meter;

void meter_init(Meter *meter, const sg_transport *inner);

// Leaves it only what a transport must have, and the collectives if it offers them.
void meter_make_plain(Meter *meter);
