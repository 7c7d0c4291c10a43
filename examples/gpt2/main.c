// Reads the command line, and starts the ranks as threads or joins them as MPI processes.
#include "model.h"

#include <cblas.h>
#include <getopt.h>
#include <shardgen/threads.h>
#include <stdlib.h>

#ifdef GPT2_HAS_MPI
#include <shardgen/mpi.h>

static int generate_under_mpi(Job *job) {
    MPI_Init(NULL, NULL);
    sg_error error;
    sg_transport *transport = sg_mpi_create(MPI_COMM_WORLD, &error);
    if (!transport)
        fprintf(stderr, "gpt2: %s\n", error.message);
    // A rank that cannot read its files must not leave the others waiting for it.
    if (!transport || generate(transport, job))
        MPI_Abort(MPI_COMM_WORLD, 1);
    sg_mpi_destroy(transport);
    MPI_Finalize();
    return 0;
}
#else
static int generate_under_mpi(Job *job) {
    (void)job;
    fputs("gpt2: this program was built without MPI\n", stderr);
    return 1;
}
#endif

static bool read_number(const char *text, const char *what, int end, int *number) {
    char *rest;
    long value = strtol(text, &rest, 10);
    *number = (int)value;
    if (rest != text && !*rest && value >= 0 && value < end)
        return true;
    fprintf(stderr, "gpt2: %s must be a number from 0 to %d, not `%s`\n", what, end - 1, text);
    return false;
}

static bool read_arguments(int argc, char **argv, Job *job, bool *mpi) {
    static const struct option options[] = {{"mpi", no_argument, NULL, 'm'},
                                            {"tokens", required_argument, NULL, 't'},
                                            {"logits", required_argument, NULL, 'l'},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'm')
            *mpi = true;
        else if (option == 'l')
            job->logits_path = optarg;
        else if (option != 't' ||
                 !read_number(optarg, "--tokens", CONTEXT_LENGTH, &job->new_tokens))
            return false;
    }
    job->folder = argv[optind];
    job->prompt_length = argc - optind - 1;
    if (job->prompt_length + job->new_tokens > CONTEXT_LENGTH) {
        fprintf(stderr, "gpt2: the prompt and the new tokens may be %d in all\n", CONTEXT_LENGTH);
        return false;
    }
    for (int i = 0; i < job->prompt_length; i++)
        if (!read_number(argv[optind + 1 + i], "a token id", VOCABULARY_SIZE, &job->prompt[i]))
            return false;
    return job->prompt_length > 0;
}

int main(int argc, char **argv) {
    Job job = {.new_tokens = 20};
    bool mpi = false;
    if (!read_arguments(argc, argv, &job, &mpi)) {
        fprintf(stderr, "usage: %s [--mpi] [--tokens N] [--logits FILE] FOLDER TOKEN_ID...\n",
                argv[0]);
        return 2;
    }
    Vocabulary *vocabulary = vocabulary_read(job.folder, VOCABULARY_SIZE);
    if (!vocabulary)
        return 1;
    job.vocabulary = vocabulary;
    if (GPT2_WORLD_SIZE > 1)
        openblas_set_num_threads(1); // the ranks are what runs in parallel
    int failed = mpi ? generate_under_mpi(&job) : sg_threads_run(GPT2_WORLD_SIZE, generate, &job);
    vocabulary_free(vocabulary);
    return failed != 0;
}
