// The training example as a user runs it, and programs that are killed while they save.
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define EXAMPLE "'" BINARY_DIR "/examples/train/'"
#define TESTS "'" BINARY_DIR "/tests/training/'"
#define SUITE TESTS "training_"

enum { STEPS = 60 };

static Scratch scratch;

static void set_up(void) {
    scratch = scratch_new();
}

static void tear_down(void) {
    scratch_free(&scratch);
}

TestSuite(programs, .init = set_up, .fini = tear_down);

static void read_curve(const char *text, float losses[STEPS]) {
    char *rest = (char *)text;
    for (int step = 0; step < STEPS; step++) {
        cr_assert(!strncmp(rest, "step", 4) && strtol(rest + 4, &rest, 10) == step + 1, "%s", text);
        losses[step] = strtof(rest + strlen("  loss"), &rest);
        rest++;
    }
    cr_assert_str_empty(rest);
}

Test(programs, follow_the_unsharded_loss_curve_across_meshes) {
    float whole[STEPS], resumed[STEPS];
    read_curve(scratch_succeed(&scratch, EXAMPLE "train_unsharded whole %d", STEPS), whole);
#ifdef MPIEXEC
    const char *piped = MPIEXEC " -n 4 " EXAMPLE "train_pipelined_mpi";
#else
    const char *piped = EXAMPLE "train_pipelined";
#endif
    read_curve(scratch_succeed(&scratch,
                               EXAMPLE "train saved 15 && %s saved 45 && " EXAMPLE
                                       "train_fsdp saved %d",
                               piped, STEPS),
               resumed);
    float late = 0;
    for (int step = 0; step < STEPS; step++) {
        cr_assert(fabsf(resumed[step] - whole[step]) < 1e-4F, "step %d", step + 1);
        late += step >= STEPS - 10 ? resumed[step] / 10 : 0;
    }
    // The first is a guess among 28. Knowing how often each character occurs would give about 2.9.
    cr_assert(fabsf(whole[0] - logf(28)) < 0.1F && late < 2.2F, "from %g to %g", whole[0], late);
}

Test(programs, resume_to_the_same_bytes_on_the_same_mesh) {
    scratch_succeed(&scratch, EXAMPLE "train once 4 && " EXAMPLE "train twice 2 && " EXAMPLE
                                      "train twice 4 && cmp once twice");
}

Test(programs, refuse_bad_arguments_and_files) {
    assert_refused(scratch_run(&scratch, EXAMPLE "train"), "usage");
    assert_refused(scratch_run(&scratch, EXAMPLE "train saved many"), "usage");
    assert_contains(scratch_run(&scratch, EXAMPLE "train absent/saved 1").err,
                    "cannot write absent/saved");
    Outcome cut = scratch_run(&scratch, EXAMPLE "train saved 1 && truncate -s -1 saved && " EXAMPLE
                                                "train saved 2");
    cr_assert_eq(cut.status, 1);
    assert_contains(cut.err, "truncated");
}

static int version_saved(void) {
    return scratch_run(&scratch, SUITE "threads saved version").status;
}

// Only the first rank's last call, which flushes the folder, comes after the new file is in place.
Test(programs, keep_the_old_checkpoint_when_killed_at_any_call) {
    for (int culprit = 0; culprit < 2; culprit++) {
        int call = 0, new_ones = 0, status;
        for (; (status = scratch_run(&scratch, SUITE "threads saved %d %d", culprit, call).status);
             call++) {
            cr_assert_eq(status, 128 + SIGKILL);
            int version = version_saved();
            cr_assert(version && !new_ones, "call %d", call);
            new_ones += version == 2;
        }
        cr_assert(call > 4 && new_ones == !culprit && version_saved() == 2);
        cr_assert_str_eq(scratch_succeed(&scratch, "ls -d saved*"), "saved\n");
    }
}

#ifdef MPIEXEC
Test(programs, keep_the_old_checkpoint_when_one_process_is_killed) {
    cr_assert_neq(scratch_run(&scratch, MPIEXEC " -n 4 " SUITE "mpi saved 2 3").status, 0);
    cr_assert_eq(version_saved(), 1);
    assert_contains(scratch_succeed(&scratch, "ls"), ".partial");
}
#endif
