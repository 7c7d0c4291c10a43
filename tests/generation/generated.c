#include "generation/generated.h"

#include "base/file.h"
#include "support/random.h"

#include <math.h>

Scratch scratch;

void tear_down(void) {
    scratch_free(&scratch);
}

TensorFile made_up_weights(const sg_plan *plan) {
    Random random = {3};
    TensorFile weights = tensor_file_new(scratch.arena);
    for (const sg_tensor *at = plan->tensors; at < plan->tensors + plan->tensor_count; at++) {
        if (at->role != SG_PARAM || strcmp(at->name, "frequencies") == 0)
            continue;
        int64_t numel = 1;
        for (int dim = 0; dim < at->shape->dim_count; dim++)
            numel *= at->shape->dims[dim];
        float *values = NEW_ARRAY(scratch.arena, float, numel);
        for (int64_t i = 0; i < numel; i++)
            values[i] = (float)random_between(&random, -500, 500) / 1000;
        tensor_file_add(&weights, at->name, SG_F32, at->shape->dim_count, at->shape->dims, values);
    }
    return weights;
}

const char *made_up_vocabulary(void) {
    Text json = {.arena = scratch.arena};
    text_add(&json, "{\"\\u010a\\u00c3\\u00a9\": 0");
    for (int token = 1; token < VOCABULARY; token++)
        text_format(&json, ", \"\\u0120%d\": %d", token, token);
    text_add(&json, "}");
    return json.at;
}

Continuation continue_prompt(const char *command, int length) {
    Text prompt = {.arena = scratch.arena};
    for (int position = 0; position < length; position++)
        text_format(&prompt, " %d", prompt_token(position));
    const char *text = scratch_succeed(&scratch, "%s --tokens %d --logits logits . %s", command,
                                       NEW_TOKENS, text_string(&prompt));
    const SourceFile *saved = file_read(scratch.arena, &(Diag){.arena = scratch.arena},
                                        scratch_path(&scratch, "logits"), 1 << 20, NOWHERE);
    cr_assert(saved && saved->size);
    return (Continuation){text, (const void *)saved->text, saved->size / sizeof(float)};
}

int likeliest(const float *logits) {
    int best = 0;
    for (int token = 0; token < VOCABULARY; token++)
        best = logits[token] > logits[best] ? token : best;
    return best;
}

void assert_same(Continuation sharded, Continuation whole) {
    cr_assert_str_eq(sharded.text, whole.text);
    cr_assert_eq(sharded.count, whole.count);
    size_t close = 0;
    for (size_t i = 0; i < whole.count; i++)
        close += fabsf(sharded.logits[i] - whole.logits[i]) < 1e-4F;
    cr_assert_eq(close, whole.count);
}
