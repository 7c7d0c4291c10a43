#include "job.h"

#include <cblas.h>
#include <getopt.h>
#include <shardgen/threads.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAS_MPI
#include <shardgen/mpi.h>
#endif

enum { MOST_TOKENS = 1 << 24, MOST_THREADS = 1024 };

static bool read_number(const Job *job, const char *what, const char *text, int least, int most,
                        int *number) {
    char *rest;
    long value = strtol(text, &rest, 10);
    *number = (int)value;
    if (rest != text && !*rest && value >= least && value <= most)
        return true;
    fprintf(stderr, "%s: %s must be a number from %d to %d, not `%s`\n", job->program, what, least,
            most, text);
    return false;
}

static bool read_option(Job *job, int option) {
    switch (option) {
    case 'm':
        return job->mpi = true;
    case 'l':
        return (job->logits_path = optarg) != NULL;
    case 'n':
        return read_number(job, "--tokens", optarg, 0, MOST_TOKENS, &job->new_tokens);
    case 't':
        return read_number(job, "--threads", optarg, 1, MOST_THREADS, &job->threads);
    case 's':
        return read_number(job, "--stages", optarg, 1, MOST_THREADS, &job->stages);
    default:
        return false;
    }
}

bool job_read(Job *job, int argc, char **argv) {
    static const struct option options[] = {
        {"mpi", no_argument, NULL, 'm'},          {"logits", required_argument, NULL, 'l'},
        {"tokens", required_argument, NULL, 'n'}, {"threads", required_argument, NULL, 't'},
        {"stages", required_argument, NULL, 's'}, {0}};
    const char *slash = strrchr(argv[0], '/');
    *job = (Job){slash ? slash + 1 : argv[0], .prompt = calloc((size_t)argc, sizeof *job->prompt),
                 .new_tokens = 20};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;)
        if (!read_option(job, option))
            return false;
    job->folder = argv[optind];
    for (int i = optind + 1; job->prompt && i < argc; i++)
        if (!read_number(job, "a token id", argv[i], 0, MOST_TOKENS,
                         &job->prompt[job->prompt_length++]))
            return false;
    return job->prompt_length > 0 && !(job->mpi && job->threads);
}

bool job_fits(const Job *job, int vocabulary_size, int context_length) {
    for (int i = 0; i < job->prompt_length; i++) {
        if (job->prompt[i] < vocabulary_size)
            continue;
        fprintf(stderr, "%s: a token id must be from 0 to %d, not %d\n", job->program,
                vocabulary_size - 1, job->prompt[i]);
        return false;
    }
    if (job->prompt_length + job->new_tokens <= context_length)
        return true;
    fprintf(stderr, "%s: the prompt and the new tokens may be %d in all\n", job->program,
            context_length);
    return false;
}

typedef struct Launch {
    const Job *job;
    Generate *generate;
} Launch;

static int run_rank(const sg_transport *transport, void *user) {
    const Launch *launch = user;
    sg_error error;
    sg_status status = launch->generate(transport, launch->job, &error);
    if (status)
        fprintf(stderr, "%s: rank %d: %s\n", launch->job->program, transport->rank, error.message);
    return status != SG_OK;
}

static int run_under_mpi(Launch *launch) {
    sg_error error = {.message = "this program was built without MPI"};
    int failed = -1;
#ifdef HAS_MPI
    MPI_Init(NULL, NULL);
    sg_transport *transport = sg_mpi_create(MPI_COMM_WORLD, &error);
    if (transport) {
        failed = run_rank(transport, launch);
        sg_mpi_destroy(transport);
    }
    MPI_Finalize();
#endif
    if (failed < 0)
        fprintf(stderr, "%s: %s\n", launch->job->program, error.message);
    return failed;
}

int job_run(const Job *job, Generate *generate) {
    Launch launch = {job, generate};
    if (job->mpi || job->threads > 1)
        openblas_set_num_threads(1); // the ranks are what runs in parallel
    if (job->mpi)
        return run_under_mpi(&launch) != 0;
    return sg_threads_run(job->threads ? job->threads : 1, run_rank, &launch) != 0;
}

sg_status transcript_begin(Transcript *transcript, const Job *job, sg_error *error) {
    if (job->logits_path && !(transcript->logits = fopen(job->logits_path, "wb")))
        return sg_error_set(error, SG_ERROR_FILE, "cannot write %s", job->logits_path);
    transcript->job = job;
    for (int i = 0; i < job->prompt_length; i++)
        transcript_say(transcript, job->prompt[i]);
    return SG_OK;
}

void transcript_say(const Transcript *transcript, int32_t token) {
    if (transcript->job) {
        vocabulary_print(transcript->job->vocabulary, token, stdout);
        fflush(stdout);
    }
}

void transcript_save(const Transcript *transcript, const float *logits, size_t bytes) {
    if (transcript->logits)
        fwrite(logits, 1, bytes, transcript->logits);
}

sg_status transcript_end(Transcript *transcript, sg_status status, sg_error *error) {
    if (transcript->job)
        putchar('\n');
    if (transcript->logits && (ferror(transcript->logits) | fclose(transcript->logits)) && !status)
        return sg_error_set(error, SG_ERROR_FILE, "cannot write %s", transcript->job->logits_path);
    return status;
}
