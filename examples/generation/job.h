// A prompt to continue: the command line that asks for it, the ranks, and what they print.
#pragma once

#include "vocabulary.h"

#include <shardgen/error.h>
#include <shardgen/transport.h>

typedef struct Job {
    const char *program, *folder;
    int32_t *prompt;
    int prompt_length, new_tokens;
    const char *logits_path; // NULL: they are not saved
    bool mpi;
    int threads, stages; // 0 unless given
    const Vocabulary *vocabulary;
    const struct Config *config; // of a program that reads one
} Job;

// These two say what is wrong, and return false. Free `prompt` either way.
bool job_read(Job *job, int argc, char **argv);
bool job_fits(const Job *job, int vocabulary_size, int context_length);

// Runs on each rank.
typedef sg_status Generate(const sg_transport *transport, const Job *job, sg_error *error);

// Starts the ranks as threads, or joins them as MPI processes. Prints any error, and returns the
// program's exit status.
int job_run(const Job *job, Generate *generate);

// The output of the one rank that speaks. On the others it is all zeros, and these do nothing.
typedef struct Transcript {
    const Job *job;
    FILE *logits;
} Transcript;

// Prints the prompt.
sg_status transcript_begin(Transcript *transcript, const Job *job, sg_error *error);
void transcript_say(const Transcript *transcript, int32_t token);
void transcript_save(const Transcript *transcript, const float *logits, size_t bytes);

// Returns `status`, or an error of its own.
sg_status transcript_end(Transcript *transcript, sg_status status, sg_error *error);
