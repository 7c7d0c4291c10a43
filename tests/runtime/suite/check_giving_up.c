// A rank that gives up, or whose transport fails, leaves no other waiting.
#include "suite.h"
#include "tower.h"

#include <stdio.h>
#include <string.h>

// Its messages are too large for MPI to send before they are received.
static void large_sample(Sample *sample, int size) {
    *sample = (Sample){.plan.mesh = {1, {size}, {"a"}, NULL},
                       .dtype = SG_F32,
                       .shape = {2, {size, 20000}, {0}},
                       .layouts = {{PARTIAL(SG_SUM)}}};
    sample_finish(sample);
}

// Runs without kernels, so its results mean nothing.
static sg_status run_moves(sg_context *context) {
    sg_begin(context);
    while (sg_next(context, SG_EVERY, 0))
        ;
    return sg_end(context);
}

static int check_told(sg_status status, const char *message, int culprit) {
    char expected[64];
    snprintf(expected, sizeof expected, "rank %d has destroyed its context", culprit);
    return CHECK(status == SG_ERROR_PEER && strcmp(message, expected) == 0, "got %d: %s", status,
                 message);
}

static void meet(const Harness *harness) {
    if (harness->any)
        harness->any(harness, false);
}

// The culprit destroys its contexts after `runs` runs, and the others try to go on.
static int check_leaving_after(const Harness *harness, const sg_plan *plan, int culprit, int count,
                               int runs) {
    sg_options options = {.transport = harness->transport};
    sg_context *contexts[3];
    sg_error error = {0};
    int failures = 0;
    for (int i = 0; i < count; i++) {
        contexts[i] = sg_create(plan, &options, &error);
        if (!contexts[i] || sg_allocate(contexts[i]))
            return CHECK(false, "cannot set up: %s", error.message);
    }
    for (int i = 0; i < runs; i++)
        failures += CHECK(!run_moves(contexts[0]), "%s", sg_message(contexts[0]));
    if (harness->transport->rank != culprit) {
        for (int i = 0; i < count; i++)
            failures += check_told(run_moves(contexts[i]), sg_message(contexts[i]), culprit);
        failures += CHECK(!sg_create(plan, &options, &error), "created without a rank");
        failures += check_told(error.status, error.message, culprit);
        meet(harness);
    }
    for (int i = 0; i < count; i++)
        sg_destroy(contexts[i]);
    if (harness->transport->rank == culprit)
        meet(harness);
    return failures;
}

int check_leaving(const Harness *harness) {
    Tower tower;
    int size = harness->transport->size, failures = 0;
    tower_init(&tower, size, 2, SG_F32);
    for (int round = 0; round < 6; round++)
        failures +=
            check_leaving_after(harness, &tower.plan, round % size, 1 + round % 3, round / 3);
    tower_free(&tower);
    return failures;
}

// The inner transport's `self` is kept for its other functions, so the rest is found by thread.
static _Thread_local const sg_transport *inner;
static _Thread_local int *calls_left;

static const char *injected_problem(void) {
    return calls_left && (*calls_left)-- == 0 ? "the cable is out" : NULL;
}

// Each fails either in place of the call, or after it.
static const char *flaky_agree(void *self, uint64_t values[SG_AGREE_COUNT]) {
    const char *problem = injected_problem();
    problem = problem ? problem : inner->agree(self, values);
    return problem ? problem : injected_problem();
}

static const char *flaky_start(void *self, const sg_transfer *transfer) {
    const char *problem = injected_problem();
    problem = problem ? problem : inner->start(self, transfer);
    return problem ? problem : injected_problem();
}

static const char *flaky_wait(void *self) {
    const char *problem = injected_problem();
    problem = problem ? problem : inner->wait(self);
    return problem ? problem : injected_problem();
}

static const char *flaky_progress(void *self, bool waits) {
    const char *problem = injected_problem();
    problem = problem ? problem : inner->progress(self, waits);
    return problem ? problem : injected_problem();
}

int check_breaking(const Harness *harness, int variant, int *countdown) {
    sg_transport flaky = *(inner = harness->transport);
    flaky.agree = flaky_agree;
    flaky.start = flaky_start;
    flaky.wait = flaky_wait;
    flaky.progress = inner->progress && variant != 1 ? flaky_progress : NULL;
    bool is_culprit = flaky.rank == variant % flaky.size;
    int call = *countdown;
    calls_left = is_culprit ? countdown : NULL;
    *countdown = is_culprit ? call : INT32_MAX;

    Sample sample;
    Tower tower;
    sg_error error = {0};
    large_sample(&sample, flaky.size);
    tower_init(&tower, flaky.size, 3, SG_F32);
    tower_prefetch(&tower, variant);
    sg_options options = {.transport = &flaky};
    sg_context *context = sg_create(variant ? &tower.plan : &sample.plan, &options, &error);
    sg_status status = context ? sg_allocate(context) : error.status;
    status = status ? status : run_moves(context);
    bool has_broken = *countdown < 0;
    int failures = CHECK(!has_broken || status == SG_ERROR_TRANSPORT, "call %d: %d", call, status);
    *countdown = INT32_MAX;

    // A rank may have got through the handshake at which another failed, but not the next one.
    has_broken = harness->any(harness, has_broken);
    status = context ? run_moves(context) : status;
    failures += CHECK(status == (has_broken ? SG_ERROR_TRANSPORT : SG_OK), "call %d: %d: %s", call,
                      status, context ? sg_message(context) : error.message);
    sg_destroy(context);
    tower_free(&tower);
    *countdown = has_broken ? call + 1 : 0;
    return failures + CHECK(has_broken || call > 12, "only %d calls could fail", call);
}
