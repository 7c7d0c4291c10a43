// Some ranks stand at a barrier of model code's, which the others can only reach by ending a move.
// A move that waits for more than it should never ends.
#include "model.h"
#include "suite.h"

#include <stdlib.h>

typedef struct Standoff {
    const Harness *harness;
    int step; // whose end this rank takes to the barrier
} Standoff;

static int meet_after_step(const sg_call *call) {
    const Standoff *standoff = call->user;
    if (call->step == standoff->step)
        standoff->harness->any(standoff->harness, false);
    return 0;
}

// The moves lag to the end, or not; the last one blocks. A step of -1 is before the run.
static int run_standoff(const Harness *harness, const Sample *samples, int count, bool lags,
                        int step) {
    Bundle bundle;
    bundle_init(&bundle, samples, count, (BundleOptions){0});
    for (int i = 0; lags && i < count; i++)
        bundle.steps[i].lag = count - 1 - i;
    sg_transport transport = *harness->transport;
    transport.agree = NULL;
    transport.scratch_limit = 1 << 16;
    sg_options options = {&transport, .user = &(Standoff){harness, step},
                          .observe = meet_after_step};
    sg_context *context = sg_create(&bundle.plan, &options, NULL);
    if (step < 0)
        harness->any(harness, false);
    int failures = CHECK(context && !sg_allocate(context) && !sg_run(context), "the run failed");
    sg_destroy(context);
    bundle_free(&bundle);
    return failures;
}

// Too large for MPI to send before it is received.
static void begin_sample(Sample *sample, int size, int axis, sg_placement placement) {
    *sample = (Sample){.plan.mesh = {2, {2, size / 2}, {"a", "b"}, NULL},
                       .dtype = SG_F32,
                       .shape = {1, {100000}, {0}}};
    sample->layouts[0][axis] = placement;
}

// A local copy marks the point at which the limit is reached. Past it, the oldest moves must end.
static int check_early_posts(const Harness *harness, int from, int to) {
    enum { COUNT = SG_MAX_IN_FLIGHT + 10 };
    static const int stages[][2] = {{0, -1}, {1, -1}};
    int size = harness->transport->size;
    Sample *samples = must_allocate(COUNT, sizeof *samples);
    for (int i = 0; i < COUNT; i++) {
        begin_sample(&samples[i], size, 0, (sg_placement){.holders = stages[from]});
        samples[i].shape.dims[0] = 3000;
        if (i != SG_MAX_IN_FLIGHT)
            sample_add(&samples[i], SG_EXCHANGE, (sg_group){0},
                       (sg_placement[SG_MAX_AXES]){{.holders = stages[to]}});
        sample_finish(&samples[i]);
    }
    int failures = run_standoff(harness, samples, COUNT, true,
                                harness->transport->rank < size / 2 ? SG_MAX_IN_FLIGHT : -1);
    free(samples);
    return failures;
}

int check_independence(const Harness *harness) {
    int size = harness->transport->size, a = harness->transport->rank >= size / 2;
    if (!harness->any || !harness->transport->progress || size % 2)
        return 0;

    // Half the ranks only start a gather. The second move is a local copy.
    Sample samples[2];
    begin_sample(&samples[0], size, 0, SPLIT(0));
    sample_add(&samples[0], SG_ALL_GATHER, (sg_group){{2}, {1}}, (sg_placement[SG_MAX_AXES]){0});
    begin_sample(&samples[1], size, 0, PARTIAL(SG_COMPLETE));
    for (int i = 0; i < 2; i++)
        sample_finish(&samples[i]);
    int failures = run_standoff(harness, samples, 2, a, a);

    // Half do not even start an all-reduce of many rounds, until the rest have ended a later one.
    for (int axis = 0; axis < 2; axis++) {
        begin_sample(&samples[axis], size, axis, PARTIAL(SG_SUM));
        sample_finish(&samples[axis]);
    }
    failures += run_standoff(harness, samples, 2, true, a ? -1 : 1);

    // Half post all the receives, and then all the sends, that they may, before the rest begin.
    return failures + check_early_posts(harness, 1, 0) + check_early_posts(harness, 0, 1);
}
