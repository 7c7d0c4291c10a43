// The GPT-2 example, on small weights that are made up.
#include "gpt2.h"
#include "support/random.h"
#include "support/scratch.h"
#include "support/tensor_file.h"

#include "base/file.h"

#include <criterion/criterion.h>
#include <math.h>
#include <shardgen/query.h>
#include <string.h>

#define PROGRAM BINARY_DIR "/tests/gpt2/tiny_gpt2_tp"

// The prompt takes two runs, and each new token but the last one more.
enum { VOCABULARY = GPT2_LOGITS_LOCAL_1, PROMPT = GPT2_SIZE_T_MAX + 3, NEW_TOKENS = 6 };
enum { LOGITS = (PROMPT + NEW_TOKENS - 1) * VOCABULARY };

static Scratch scratch;

static void make_up_weights(void) {
    sg_view view;
    cr_assert(sg_view_init(&view, &gpt2_plan, 0));
    Random random = {3};
    TensorFile weights = tensor_file_new(scratch.arena);
    for (int tensor = 0; tensor < gpt2_plan.tensor_count; tensor++) {
        if (gpt2_plan.tensors[tensor].role != SG_PARAM)
            continue;
        sg_operand whole = sg_shard(&view, tensor);
        float *values = NEW_ARRAY(scratch.arena, float, whole.numel);
        for (int64_t i = 0; i < whole.numel; i++)
            values[i] = (float)random_between(&random, -500, 500) / 1000;
        tensor_file_add(&weights, gpt2_plan.tensors[tensor].name, SG_F32, whole.dim_count,
                        whole.shape, values);
    }
    write_bytes(scratch_path(&scratch, "model.safetensors"), tensor_file_bytes(&weights));
}

// Token 0 is a newline and an accented letter; each other is a space and its own number.
static void make_up_vocabulary(void) {
    Text json = {.arena = scratch.arena};
    text_add(&json, "{\"\\u010a\\u00c3\\u00a9\": 0");
    for (int token = 1; token < VOCABULARY; token++)
        text_format(&json, ", \"\\u0120%d\": %d", token, token);
    text_add(&json, "}");
    scratch_write(&scratch, "vocab.json", text_string(&json));
}

static void set_up(void) {
    scratch = scratch_new();
    make_up_weights();
    make_up_vocabulary();
}

static void tear_down(void) {
    scratch_free(&scratch);
}

TestSuite(gpt2, .init = set_up, .fini = tear_down, .timeout = 120);

typedef struct Generated {
    const char *text;
    const float *logits;
} Generated;

static int prompt_token(int position) {
    return position * 7 % VOCABULARY;
}

static Generated generate(const char *command) {
    Text prompt = {.arena = scratch.arena};
    for (int position = 0; position < PROMPT; position++)
        text_format(&prompt, " %d", prompt_token(position));
    const char *text = scratch_succeed(&scratch, "%s --tokens %d --logits logits . %s", command,
                                       NEW_TOKENS, text_string(&prompt));
    const SourceFile *saved = file_read(scratch.arena, &(Diag){.arena = scratch.arena},
                                        scratch_path(&scratch, "logits"), 1 << 20, NOWHERE);
    cr_assert(saved && saved->size == LOGITS * sizeof(float));
    return (Generated){text, (const void *)saved->text};
}

static void assert_same(Generated sharded, Generated whole) {
    cr_assert_str_eq(sharded.text, whole.text);
    int close = 0;
    for (int i = 0; i < LOGITS; i++)
        close += fabsf(sharded.logits[i] - whole.logits[i]) < 1e-4F;
    cr_assert_eq(close, LOGITS);
}

Test(gpt2, prints_the_prompt_and_then_the_likeliest_token) {
    Generated whole = generate(PROGRAM "1");
    const float *last = whole.logits + (size_t)(PROMPT - 1) * VOCABULARY;
    int best = 0;
    for (int token = 0; token < VOCABULARY; token++)
        best = last[token] > last[best] ? token : best;
    cr_assert_eq(strncmp(whole.text, "\n\xc3\xa9 7 14 ", 9), 0, "%s", whole.text);
    assert_contains(whole.text, arena_format(scratch.arena, " %d %d %d", prompt_token(PROMPT - 2),
                                             prompt_token(PROMPT - 1), best));
}

Test(gpt2, gives_the_same_on_threads) {
    Generated whole = generate(PROGRAM "1");
    for (int ranks = 2; ranks <= 4; ranks++)
        assert_same(generate(arena_format(scratch.arena, PROGRAM "%d", ranks)), whole);
}

#ifdef MPIEXEC
Test(gpt2, gives_the_same_under_mpi) {
    Generated whole = generate(PROGRAM "1");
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
