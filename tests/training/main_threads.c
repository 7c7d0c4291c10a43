#include "shardgen/threads.h"
#include "suite.h"

typedef struct Job {
    Check *check;
    const char *path;
} Job;

static int run_rank(const sg_transport *transport, void *user) {
    const Job *job = user;
    return job->check(transport, job->path);
}

int on_ranks(Check *check, const char *path) {
    return sg_threads_run(RANKS, run_rank, &(Job){check, path});
}

int main(int argc, char **argv) {
    return run_suite(argc, argv, true);
}
