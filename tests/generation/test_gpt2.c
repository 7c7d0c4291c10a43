#include "generation/generated.h"
#include "gpt2.h"

#include <string.h>

#define PROGRAM BINARY_DIR "/tests/generation/tiny_gpt2_tp"

enum { PROMPT = GPT2_SIZE_T_MAX + 3 }; // it takes two runs

static void set_up(void) {
    scratch = scratch_new();
    TensorFile weights = made_up_weights(&gpt2_plan);
    write_bytes(scratch_path(&scratch, "model.safetensors"), tensor_file_bytes(&weights));
    scratch_write(&scratch, "vocab.json", made_up_vocabulary());
}

TestSuite(gpt2, .init = set_up, .fini = tear_down, .timeout = 120);

static Continuation generate(const char *command) {
    return continue_prompt(command, PROMPT);
}

Test(gpt2, prints_the_prompt_and_then_the_likeliest_token) {
    Continuation whole = generate(PROGRAM "1");
    cr_assert_eq(whole.count, (size_t)(PROMPT + NEW_TOKENS - 1) * VOCABULARY);
    int best = likeliest(whole.logits + (size_t)(PROMPT - 1) * VOCABULARY);
    cr_assert_eq(strncmp(whole.text, "\n\xc3\xa9 7 14 ", 9), 0, "%s", whole.text);
    assert_contains(whole.text, arena_format(scratch.arena, " %d %d %d", prompt_token(PROMPT - 2),
                                             prompt_token(PROMPT - 1), best));
}

Test(gpt2, gives_the_same_on_threads) {
    Continuation whole = generate(PROGRAM "1");
    for (int ranks = 2; ranks <= 4; ranks++)
        assert_same(generate(arena_format(scratch.arena, PROGRAM "%d", ranks)), whole);
}

#ifdef MPIEXEC
Test(gpt2, gives_the_same_under_mpi) {
    Continuation whole = generate(PROGRAM "1");
    for (int ranks = 2; ranks <= 4; ranks++)
        assert_same(generate(arena_format(scratch.arena, MPIEXEC " -n %d " PROGRAM "%d --mpi",
                                          ranks, ranks)),
                    whole);
}
#endif

Test(gpt2, refuses_bad_arguments_and_files) {
    assert_refused(scratch_run(&scratch, PROGRAM "2 . 61"), "from 0 to 60");
    assert_refused(scratch_run(&scratch, PROGRAM "2 --tokens 79 . 1 2"), "80 in all");
    assert_refused(scratch_run(&scratch, PROGRAM "2 ."), "usage");
    Outcome cut = scratch_run(&scratch, "truncate -s -1 model.safetensors && " PROGRAM "2 . 1");
    cr_assert_eq(cut.status, 1);
    assert_contains(cut.err, "truncated");
}
