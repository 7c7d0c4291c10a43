// Greedy generation on one rank.
#pragma once

#include "gpt2.h"
#include "vocabulary.h"

#include <shardgen/transport.h>

enum { CONTEXT_LENGTH = GPT2_WPE_WEIGHT_LOCAL_0, VOCABULARY_SIZE = GPT2_LOGITS_LOCAL_1 };

typedef struct Job {
    const char *folder;
    const Vocabulary *vocabulary;
    int32_t prompt[CONTEXT_LENGTH];
    int prompt_length, new_tokens;
    const char *logits_path; // NULL: they are not saved
} Job;

// `job` is a Job. Rank 0 prints the text. Returns 0, or 1 after printing an error.
int generate(const sg_transport *transport, void *job);
