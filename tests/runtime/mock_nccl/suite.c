// The NCCL transport against the mock, on four ranks. A wait that does not end is a timeout.
#include "suite/suite.h"
#include "mock.h"
#include "suite/model.h"

#include <stdlib.h>
#include <string.h>

static int check_closed(sg_transport *transport) {
    sg_nccl_destroy(transport);
    return CHECK(!mock.open_count && !mock.early_calls && !mock.races,
                 "%d communicators open, %d calls too early, %d races", mock.open_count,
                 mock.early_calls, mock.races);
}

static int check_suite(bool is_non_blocking) {
    struct ncclComm comm = {MPI_COMM_WORLD, is_non_blocking, .polls_left = 3 * is_non_blocking};
    mock.calls_in_progress = is_non_blocking;
    sg_error error;
    sg_transport *transport = sg_nccl_create(&comm, NULL, &error);
    if (!transport)
        return CHECK(false, "%s", error.message);
    int failures = check_all(&(Harness){.transport = transport}, 70000, 300);
    return failures + check_closed(transport);
}

// An all-reduce along one of two axes, which takes a communicator of its own.
static sg_context *create_split(Sample *sample, const sg_transport *transport, bool no_handshake) {
    *sample = (Sample){.plan.mesh = {2, {2, 2}, {"a", "b"}, NULL},
                       .dtype = SG_F32,
                       .shape = {1, {8}, {0}},
                       .layouts = {{PARTIAL(SG_SUM)}}};
    sample_finish(sample);
    sg_context *context = sg_create(
        &sample->plan, &(sg_options){.transport = transport, .no_handshake = no_handshake}, NULL);
    sg_allocate(context);
    return context;
}

static int observe_unjoined(const sg_call *call) {
    ((int *)call->user)[call->step] = mock.unjoined;
    return 0;
}

// Three all-reduces run behind one of a single element. The first two, of types that NCCL has and
// lacks, are along one axis, and the third along the other.
static int check_streams(void) {
    Sample samples[4];
    for (int i = 0; i < 4; i++) {
        samples[i] = (Sample){.plan.mesh = {2, {2, 2}, {"a", "b"}, NULL},
                              .dtype = i == 1 ? SG_I16 : SG_F32,
                              .shape = {1, {i < 3 ? 1000 : 1}, {0}}};
        samples[i].layouts[0][i / 2] = PARTIAL(SG_SUM);
        sample_finish(&samples[i]);
    }
    Bundle bundle;
    bundle_init(&bundle, samples, 4, (BundleOptions){0});
    for (int i = 0; i < 3; i++)
        bundle.steps[i].lag = 3 - i;
    struct ncclComm comm = {.mpi = MPI_COMM_WORLD};
    sg_transport *transport = sg_nccl_create(&comm, NULL, NULL);
    transport->scratch_limit = 256;
    int unjoined[4];
    sg_options options = {transport, .user = unjoined, .observe = observe_unjoined};
    sg_context *context = sg_create(&bundle.plan, &options, NULL);
    int failures = CHECK(!sg_allocate(context) && !sg_begin(context), "%s", sg_message(context));
    int before = mock.queued, forks = mock.forks;
    sg_move(context, SG_EVERY);
    failures += CHECK(mock.queued == before + 1 && mock.forks == forks + 2 && unjoined[3] > 10,
                      "%d pieces of work on the main stream, and %d on %d others",
                      mock.queued - before, unjoined[3], mock.forks - forks);
    failures += CHECK(!sg_end(context), "%s", sg_message(context));
    sg_destroy(context);
    bundle_free(&bundle);
    return failures + check_closed(transport);
}

// Large as they are, reduce-scatters that NCCL takes as such share no scratch memory.
static int check_bucket_is_one_group(void) {
    enum { COUNT = 300 };
    Sample *samples = must_allocate(COUNT, sizeof *samples);
    for (int i = 0; i < COUNT; i++) {
        samples[i] = (Sample){.plan.mesh = {1, {4}, {"a"}, NULL},
                              .dtype = SG_F32,
                              .shape = {2, {4, 100 + i}, {0}},
                              .layouts = {{PARTIAL(SG_SUM)}}};
        sample_add(&samples[i], SG_REDUCE_SCATTER, (sg_group){{4}, {1}},
                   (sg_placement[SG_MAX_AXES]){SPLIT(0)});
        sample_finish(&samples[i]);
    }
    struct ncclComm comm = {.mpi = MPI_COMM_WORLD};
    sg_transport *transport = sg_nccl_create(&comm, NULL, NULL);
    int before = mock.launches;
    int failures = check_samples(&(Harness){.transport = transport}, samples, COUNT,
                                 (Variant){.scratch_limit = 256, .bundle.has_buckets = true});
    failures += CHECK(mock.launches == before + 1, "%d launches", mock.launches - before);
    free(samples);
    return failures + check_closed(transport);
}

static int check_lost_peer(ncclResult_t reported, bool no_handshake, const char *words) {
    Sample sample;
    struct ncclComm comm = {.mpi = MPI_COMM_WORLD};
    sg_transport *transport = sg_nccl_create(&comm, NULL, NULL);
    if (!reported)
        sg_nccl_set_timeout(transport, 0.05);
    sg_context *context = create_split(&sample, transport, no_handshake);
    mock.loses_peer = true;
    mock.lost_with = reported;
    sg_status status = sg_run(context);
    int failures = CHECK(no_handshake ? !status
                                      : status == SG_ERROR_TRANSPORT &&
                                            strstr(sg_message(context), words) && !mock.stuck,
                         "got %d: %s", status, sg_message(context));
    sg_destroy(context);
    return failures + CHECK(!mock.stuck, "a kernel is stuck") + check_closed(transport);
}

static int check_graph_outliving_its_context(void) {
    Sample sample;
    struct ncclComm comm = {.mpi = MPI_COMM_WORLD};
    sg_transport *transport = sg_nccl_create(&comm, NULL, NULL);
    sg_context *context = create_split(&sample, transport, false);
    int failures = CHECK(!sg_run(context), "%s", sg_message(context));
    mock.has_graph = true;
    sg_destroy(context);
    failures += CHECK(mock.open_count == 2, "%d communicators are open", mock.open_count);
    mock.has_graph = false;
    while (mock.open_count > 1)
        pause_briefly();
    return failures + check_closed(transport);
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    int failures = check_suite(false);
    failures += check_suite(true);
    failures += check_streams();
    failures += check_bucket_is_one_group();
    failures += check_lost_peer(ncclRemoteError, false, "remote error");
    failures += check_lost_peer(ncclSuccess, false, "timed out");
    failures += check_lost_peer(ncclRemoteError, true, "");
    failures += check_graph_outliving_its_context();
    MPI_Finalize();
    return failures != 0;
}
