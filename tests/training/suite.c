#include "suite.h"

#include <stdatomic.h>
#include <stdlib.h>

static int culprit, call;
static atomic_bool has_broken;

static int break_save(const sg_transport *transport, const char *path) {
    bool broke;
    int failures = check_broken_save(transport, path, call, &broke);
    has_broken = broke;
    return failures;
}

static int kill_save(const sg_transport *transport, const char *path) {
    return save_until_killed(transport, path, culprit, call);
}

int run_suite(int argc, char **argv, bool tells_peers) {
    const char *path = argv[1];
    if (argc == 3)
        return saved_version(path);
    if (argc == 4) {
        culprit = (int)strtol(argv[2], NULL, 10);
        call = (int)strtol(argv[3], NULL, 10);
        return on_ranks(kill_save, path);
    }
    static Check *const checks[] = {check_shards,        check_steps,       check_failed_steps,
                                    check_failed_passes, check_file_errors, check_disagreement,
                                    check_experts};
    int failures = 0;
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++)
        failures += on_ranks(checks[i], path) != 0;
    if (!tells_peers)
        return failures != 0;
    failures += on_ranks(check_shards_on_a_device, path) != 0;
    for (call = 0; !call || has_broken; call++)
        failures += on_ranks(break_save, path) != 0;
    return failures + CHECK(call > 20, "only %d calls could fail", call) != 0;
}
