#include "generation/generated.h"

#include <math.h>
#include <shardgen/planner.h>

#define PROGRAM BINARY_DIR "/examples/llama/llama"
#define PLAN SOURCE_DIR "/examples/llama/llama.yaml"

// Two stages take two runs of prefill for this prompt, and leave a token over.
enum { PROMPT = 134, LAYERS = 4, HEADS = 6, KV_HEADS = 3, HEAD = 4 };

static const sg_plan *plan;

static void configure(const char *keys) {
    scratch_write(
        &scratch, "config.json",
        arena_format(scratch.arena,
                     "{\"vocab_size\": 61, \"num_hidden_layers\": 4, \"hidden_size\": 10,"
                     "\"intermediate_size\": 14, \"num_attention_heads\": 6, "
                     "\"num_key_value_heads\": 3, \"head_dim\": 4, \"rope_scaling\": null,"
                     "\"rms_norm_eps\": 1e-5, \"model_type\": \"llama\", %s}",
                     keys));
}

// The weights have biases, which only Qwen2 reads.
static void set_up(void) {
    scratch = scratch_new();
    plan = sg_plan_make(PLAN, (const char *[]){"VOCAB=61"}, 1, NULL);
    TensorFile weights = made_up_weights(plan);
    float bias[HEADS * HEAD];
    for (int i = 0; i < HEADS * HEAD; i++)
        bias[i] = sinf((float)i);
    for (int i = 0; i < 3 * LAYERS; i++) {
        const char *name = arena_format(scratch.arena, "model.layers.%d.self_attn.%c_proj.bias",
                                        i / 3, "qkv"[i % 3]);
        int64_t size = i % 3 ? KV_HEADS * HEAD : HEADS * HEAD;
        tensor_file_add(&weights, name, SG_F32, 1, &size, bias);
    }
    write_bytes(scratch_path(&scratch, "model.safetensors"), tensor_file_bytes(&weights));
    scratch_write(
        &scratch, "tokenizer.json",
        arena_format(scratch.arena, "{\"model\": {\"vocab\": %s}}", made_up_vocabulary()));
    configure("\"head_dim\": 4");
}

static void free_all(void) {
    sg_plan_free(plan);
    tear_down();
}

TestSuite(llama, .init = set_up, .fini = free_all, .timeout = 120);

static Continuation generate(const char *options) {
    return continue_prompt(arena_format(scratch.arena, PROGRAM " %s", options), PROMPT);
}

// `verify` works out the same logits from the plan's own ops, in one run over the whole prompt.
Test(llama, agrees_with_the_reference_kernels) {
    configure("\"model_type\": \"mistral\", \"sliding_window\": 9, \"rope_theta\": 100");
    Continuation whole = generate("");
    cr_assert_eq(whole.count, (size_t)NEW_TOKENS * VOCABULARY);
    assert_contains(whole.text, arena_format(scratch.arena, " %d %d %d", prompt_token(PROMPT - 2),
                                             prompt_token(PROMPT - 1), likeliest(whole.logits)));
    float tokens[PROMPT + 1], positions[PROMPT + 1];
    for (int i = 0; i <= PROMPT; i++) {
        tokens[i] = (float)(i < PROMPT ? prompt_token(i) : likeliest(whole.logits));
        positions[i] = (float)i;
    }
    TensorFile data = made_up_weights(plan);
    tensor_file_add(&data, "frequencies", SG_F32, 1, (int64_t[]){2}, (float[]){1, 0.1F});
    tensor_file_add(&data, "tokens", SG_I32, 1, (int64_t[]){PROMPT + 1}, tokens);
    tensor_file_add(&data, "positions", SG_I32, 1, (int64_t[]){PROMPT + 1}, positions);
    tensor_file_add(&data, "logits", SG_F32, 2, (int64_t[]){1, VOCABULARY},
                    whole.logits + VOCABULARY);
    static const float empty[(PROMPT + 1) * KV_HEADS * HEAD];
    for (int i = 0; i < plan->tensor_count; i++)
        if (plan->tensors[i].role == SG_STATE)
            tensor_file_add(&data, plan->tensors[i].name, SG_F32, 3,
                            (int64_t[]){PROMPT + 1, KV_HEADS, HEAD}, empty);
    write_bytes(scratch_path(&scratch, "data"), tensor_file_bytes(&data));
    scratch_succeed(&scratch,
                    "shardgen verify " PLAN " --data data -D VOCAB=61 -D CHUNKS=1 -D WINDOW=9 "
                    "-D T=%d -D CONTEXT=%d",
                    PROMPT + 1, PROMPT + 1);
}

// Six ranks copy each KV head, and on four one has none.
Test(llama, gives_the_same_on_any_ranks_and_stages) {
    static const char *const kin[] = {"\"model_type\": \"llama\"", "\"model_type\": \"qwen2\"",
                                      "\"tie_word_embeddings\": true"};
    static const int shapes[][2] = {{2, 1}, {3, 1}, {4, 1}, {6, 1}, {2, 2}, {3, 3}, {4, 2}, {4, 4}};
    float last = 0;
    for (size_t k = 0; k < COUNT_OF(kin); k++) {
        configure(kin[k]);
        Continuation whole = generate("");
        cr_assert_neq(whole.logits[0], last, "%s changes nothing", kin[k]);
        last = k ? last : whole.logits[0];
        for (size_t i = 0; i < COUNT_OF(shapes); i++)
            assert_same(generate(arena_format(scratch.arena, "--threads %d --stages %d",
                                              shapes[i][0], shapes[i][1])),
                        whole);
    }
}

#ifdef MPIEXEC
Test(llama, gives_the_same_under_mpi) {
    assert_same(continue_prompt(MPIEXEC " -n 4 " PROGRAM " --mpi --stages 2", PROMPT),
                generate(""));
}
#endif

Test(llama, all_stages_stop_at_the_end_of_the_text) {
    int first = likeliest(generate("").logits);
    configure(arena_format(scratch.arena, "\"eos_token_id\": [99, %d]", first));
    cr_assert_eq(generate("--threads 3 --stages 3").count, VOCABULARY);
}

Test(llama, prints_pieces_and_added_tokens) {
    scratch_write(&scratch, "tokenizer.json",
                  "{\"added_tokens\": [{\"id\": 3, \"content\": \"<\\u00e9>\"}], \"model\": "
                  "{\"byte_fallback\": true, \"vocab\": {\"\\u2581a\": 1, \"<0x0A>\": 2}}}");
    cr_assert_str_eq(scratch_succeed(&scratch, PROGRAM " --tokens 0 . 1 2 3 4"), " a\n<\u00e9>\n");
}

Test(llama, refuses_what_it_cannot_run) {
    assert_refused(scratch_run(&scratch, PROGRAM " . 61"), "from 0 to 60");
    assert_refused(scratch_run(&scratch, PROGRAM " --mpi --threads 2 . 1"), "usage");
    static const char *const cases[][3] = {
        {"\"model_type\": \"gemma\"", "", "`model_type` must be"},
        {"\"mlp_bias\": true", "", "`mlp_bias` must be false"},
        {"\"rope_scaling\": {\"type\": \"yarn\"}", "", "`rope_type` must be"},
        {"\"hidden_size\": \"10\"", "", "`hidden_size` must be"},
        {"\"hidden_size\": 12", "--threads 2", "model.embed_tokens.weight"},
        {"\"head_dim\": 4", "--threads 3 --stages 2", "do not divide"},
        {"\"head_dim\": 3", "--threads 2", "llama.yaml:"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        configure(cases[i][0]);
        Outcome outcome = scratch_run(&scratch, PROGRAM " %s . 1", cases[i][1]);
        cr_assert_eq(outcome.status, 1, "%s", cases[i][0]);
        assert_contains(outcome.err, cases[i][2]);
    }
}
