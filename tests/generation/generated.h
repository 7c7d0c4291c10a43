// Running the GPT-2 and Llama examples, on small weights that are made up.
#pragma once

#include "support/scratch.h"
#include "support/tensor_file.h"

#include <criterion/criterion.h>
#include <shardgen/plan.h>

enum { VOCABULARY = 61, NEW_TOKENS = 6 };

extern Scratch scratch;

void tear_down(void);

// A tensor for each parameter of the plan that checkpoints have.
TensorFile made_up_weights(const sg_plan *plan);

// As in vocab.json. Token 0 is a newline and an accented letter; each other is a space and its own
// number.
const char *made_up_vocabulary(void);

static inline int prompt_token(int position) {
    return position * 7 % VOCABULARY;
}

typedef struct Continuation {
    const char *text;
    const float *logits;
    size_t count; // of those
} Continuation;

Continuation continue_prompt(const char *command, int length);
int likeliest(const float *logits);
void assert_same(Continuation sharded, Continuation whole);
