// The shared suite on threads. `./dev races` runs it under ThreadSanitizer.
#include "shardgen/threads.h"
#include "suite/suite.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct Job {
    pthread_barrier_t barrier;
    atomic_bool answer;
    int variant, countdown, next_countdown;
} Job;

static bool any(const Harness *harness, bool yes) {
    Job *job = harness->user;
    job->answer |= yes;
    pthread_barrier_wait(&job->barrier);
    return job->answer;
}

static int run_suite(const sg_transport *transport, void *job) {
    return check_all(&(Harness){transport, NULL, any, job}, 1000 * (uint64_t)transport->size,
                     2400 / transport->size);
}

static int run_breaking(const sg_transport *transport, void *user) {
    Job *job = user;
    int countdown = job->countdown;
    int failures = check_breaking(&(Harness){transport, NULL, any, job}, job->variant, &countdown);
    if (!transport->rank)
        job->next_countdown = countdown;
    return failures;
}

static int run(int size, sg_rank_fn *rank_main, Job *job) {
    job->answer = false;
    pthread_barrier_init(&job->barrier, NULL, (unsigned)size);
    int result = sg_threads_run(size, rank_main, job);
    pthread_barrier_destroy(&job->barrier);
    return CHECK(!result, "on %d ranks", size);
}

int main(void) {
    static const int sizes[] = {2, 3, 4, 6, 8, 12, 16, 19};
    int failures = 0;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        Job job = {0};
        failures += run(sizes[i], run_suite, &job);
        for (; i < 4 && job.variant < BREAKING_VARIANTS; job.variant++)
            do
                failures += run(sizes[i], run_breaking, &job);
            while ((job.countdown = job.next_countdown));
    }
    return failures != 0;
}
