// Saves that do not finish. Every element of the tensors is 1 in the old checkpoint, and 2 in the
// new.
#include "shardgen/checkpoint.h"
#include "suite.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const sg_shape shape = {.dim_count = 2, .dims = {50, 101}};
static const sg_placement rows[] = {{1, 1, 1, .dim = 0}}, columns[] = {{1, 1, 1, .dim = 1}};
static const sg_tensor tensors[] = {{"w", SG_PARAM, SG_I32, &shape, columns, NULL, false},
                                    {"m", SG_STATE, SG_I32, &shape, rows, NULL, false}};
static const sg_plan plan = {
    SG_FORMAT, "pair", {1, {RANKS}, {"dp"}, NULL}, tensors, .tensor_count = 2};

// This rank's calls before the one that fails.
static _Thread_local int file_calls = -1, transport_calls = -1;
static _Thread_local bool is_fatal;

static bool is_disk_full(void) {
    if (file_calls < 0 || file_calls--)
        return false;
    if (is_fatal)
        raise(SIGKILL);
    errno = ENOSPC;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
ssize_t __real_pwrite(int descriptor, const void *bytes, size_t count, off_t offset);
int __real_fsync(int descriptor);
int __real_rename(const char *from, const char *to);

// It may always write less than it is asked to.
ssize_t __wrap_pwrite(int descriptor, const void *bytes, size_t count, off_t offset) {
    return is_disk_full() ? -1
                          : __real_pwrite(descriptor, bytes, count > 3000 ? 3000 : count, offset);
}

int __wrap_fsync(int descriptor) {
    return is_disk_full() ? -1 : __real_fsync(descriptor);
}

int __wrap_rename(const char *from, const char *to) {
    return is_disk_full() ? -1 : __real_rename(from, to);
}
// NOLINTEND(bugprone-reserved-identifier)

static sg_context *create(const sg_transport *transport, bool no_handshake) {
    sg_context *context =
        sg_create(&plan, &(sg_options){transport, .no_handshake = no_handshake}, NULL);
    sg_allocate(context);
    return context;
}

static sg_status save_version(sg_context *context, const char *path, int version, sg_error *error) {
    for (int tensor = 0; tensor < plan.tensor_count; tensor++)
        for (int64_t i = 0, count = sg_shard(sg_view_of(context), tensor).numel; i < count; i++)
            ((int32_t *)sg_data(context, tensor))[i] = version;
    return sg_save(context, path, &(sg_save_options){.block_bytes = (size_t)getpagesize()}, error);
}

int saved_version(const char *path) {
    sg_checkpoint *checkpoint = sg_checkpoint_open(path, NULL);
    size_t count = 0;
    const sg_stored *stored = checkpoint ? sg_checkpoint_tensors(checkpoint, &count) : NULL;
    int version = count == 2 ? *(const int32_t *)stored->data : 0;
    for (size_t tensor = 0; tensor < count; tensor++)
        for (int64_t i = 0; i < stored[tensor].numel; i++)
            version = ((const int32_t *)stored[tensor].data)[i] == version ? version : 0;
    sg_checkpoint_close(checkpoint);
    return version;
}

// The first rank removes the draft before it returns.
static int check_left(const sg_transport *transport, const char *path, int version) {
    if (transport->rank)
        return 0;
    char pattern[256];
    glob_t drafts;
    snprintf(pattern, sizeof pattern, "%s.*", path);
    bool has_draft = glob(pattern, 0, NULL, &drafts) == 0;
    globfree(&drafts);
    return CHECK(!has_draft, "a draft is left") +
           CHECK(saved_version(path) == version, "the file is not version %d", version);
}

int check_file_errors(const sg_transport *transport, const char *path) {
    int failures = 0;
    sg_error error;
    for (int culprit = 0; culprit < RANKS; culprit++) {
        sg_context *context = create(transport, culprit % 2);
        int call = 0, rank = transport->rank;
        for (sg_status status = SG_ERROR_FILE; status; call++) {
            failures += CHECK(!save_version(context, path, 1, &error), "%s", error.message);
            file_calls = rank == culprit ? call : -1;
            status = save_version(context, path, 2, &error);
            bool has_failed = rank == culprit ? file_calls < 0 : status;
            file_calls = -1;
            char expected[64];
            snprintf(expected, sizeof expected, "rank %d could not write", culprit);
            failures +=
                CHECK(!has_failed ? !status
                      : rank == culprit
                          ? status == SG_ERROR_FILE && strstr(error.message, strerror(ENOSPC))
                          : status == SG_ERROR_PEER && strstr(error.message, expected),
                      "call %d gave %d: %s", call, status, error.message);
            bool is_new = !status || strstr(error.message, "flush the folder");
            failures += check_left(transport, path, is_new ? 2 : 1);
        }
        failures += CHECK(call > 4, "only %d calls could fail", call);
        sg_destroy(context);
    }
    return failures;
}

static int check_refused(sg_status status, const sg_error *error, const char *words) {
    return CHECK(status && strstr(error->message, words), "got %d: %s", status, error->message);
}

int check_disagreement(const sg_transport *transport, const char *path) {
    sg_context *context = create(transport, false);
    sg_error error;
    bool is_odd = transport->rank == 2;
    int failures = CHECK(!save_version(context, path, 1, &error), "%s", error.message);
    failures += check_refused(save_version(context, is_odd ? "elsewhere" : path, 2, &error), &error,
                              is_odd ? "one path that they share" : "rank 2");
    failures +=
        check_refused(sg_save(context, path, &(sg_save_options){.parameters_only = is_odd}, &error),
                      &error, "different options");
    sg_status status = is_odd ? sg_run(context) : sg_save(context, path, NULL, NULL);
    failures += CHECK(status == SG_ERROR_MISMATCH, "got %d: %s", status, sg_message(context));
    sg_set_run_count(context, is_odd);
    failures += CHECK(sg_run(context) == SG_ERROR_MISMATCH, "%s", sg_message(context));
    failures += check_refused(sg_save(context, path, NULL, &error), &error, "runs");
    if (!is_odd)
        failures += check_refused(sg_save(context, path, NULL, &error), &error, "has destroyed");
    sg_destroy(context);
    return failures + check_left(transport, path, 1);
}

static _Thread_local const sg_transport *inner;
static _Thread_local int calls_made;

// Each fails either in place of the call, or after it.
static const char *injected_problem(void) {
    return calls_made++ == transport_calls ? "the cable is out" : NULL;
}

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

int check_broken_save(const sg_transport *transport, const char *path, int call, bool *has_broken) {
    sg_transport flaky = *(inner = transport);
    flaky.agree = flaky_agree;
    flaky.start = flaky_start;
    transport_calls = -1;
    sg_context *context = create(&flaky, false);
    calls_made = 0;
    sg_error error;
    int failures = CHECK(!save_version(context, path, 1, &error), "%s", error.message);

    // No rank breaks the transport until all are through with the first save.
    int call_count = calls_made;
    *has_broken = call < call_count;
    bool is_culprit = transport->rank == call % 3;
    sg_run(context);
    calls_made = 0;
    transport_calls = is_culprit ? call : -1;
    sg_status status = save_version(context, path, 2, &error);
    transport_calls = -1;

    // In the last two agreements, a rank may get through where another fails.
    bool is_late = call >= call_count - 3;
    failures +=
        CHECK(status == (*has_broken ? SG_ERROR_TRANSPORT : SG_OK) || (is_late && !is_culprit),
              "call %d gave %d: %s", call, status, error.message);
    sg_destroy(context);
    return failures + check_left(transport, path, is_late && saved_version(path) == 2 ? 2 : 1);
}

int save_until_killed(const sg_transport *transport, const char *path, int culprit, int call) {
    sg_context *context = create(transport, false);
    sg_status status = save_version(context, path, 1, NULL);
    is_fatal = true;
    file_calls = transport->rank == culprit ? call : -1;
    status = status ? status : save_version(context, path, 2, NULL);
    sg_destroy(context);
    return status != SG_OK;
}
