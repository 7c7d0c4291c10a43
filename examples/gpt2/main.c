// Loads a rank's shards, and runs the plan once for each token.
#include "gpt2.h"
#include "job.h"
#include "kernels.h"

#include <shardgen/checkpoint.h>
#include <stdlib.h>

typedef struct Model {
    sg_context *context;
    Transcript transcript;
    int position;
    int32_t next_token;
} Model;

static int32_t largest_at(const float *logits) {
    int32_t best = 0;
    for (int32_t token = 1; token < GPT2_DIM_VOCAB; token++)
        best = logits[token] > logits[best] ? token : best;
    return best;
}

// Every rank gets the same logits, to the bit, and so picks the same next token.
static sg_status feed(Model *model, const int32_t *tokens, int count) {
    int32_t *ids = sg_data(model->context, GPT2_TOKENS);
    int32_t *positions = sg_data(model->context, GPT2_POSITIONS);
    for (int t = 0; t < count; t++) {
        ids[t] = tokens[t];
        positions[t] = model->position++;
    }
    sg_status status = sg_bind(model->context, GPT2_SIZE_T, count);
    if (status || (status = sg_run(model->context)))
        return status;
    const float *logits = sg_data(model->context, GPT2_LOGITS);
    transcript_save(&model->transcript, logits, (size_t)count * sizeof(float[GPT2_DIM_VOCAB]));
    model->next_token = largest_at(logits + (size_t)(count - 1) * GPT2_DIM_VOCAB);
    return SG_OK;
}

static sg_status continue_prompt(Model *model, const Job *job, sg_error *error) {
    sg_status status = SG_OK;
    while (!status && model->position < job->prompt_length) {
        int left = job->prompt_length - model->position;
        status = feed(model, job->prompt + model->position,
                      left < GPT2_SIZE_T_MAX ? left : GPT2_SIZE_T_MAX);
    }
    for (int i = 1; !status && i <= job->new_tokens; i++) {
        transcript_say(&model->transcript, model->next_token);
        if (i < job->new_tokens)
            status = feed(model, &model->next_token, 1);
    }
    return status ? sg_error_set(error, status, "%s", sg_message(model->context)) : SG_OK;
}

static sg_status load_weights(sg_context *context, const char *folder, sg_error *error) {
    sg_status status = sg_allocate(context);
    if (status)
        return sg_error_set(error, status, "%s", sg_message(context));
    sg_checkpoint *checkpoint = sg_checkpoint_open(folder, error);
    status = checkpoint ? sg_load(checkpoint, context, NULL, error) : error->status;
    sg_checkpoint_close(checkpoint);
    return status;
}

static sg_status generate(const sg_transport *transport, const Job *job, sg_error *error) {
    sg_options options = {.transport = transport, .kernels = kernels, .kernel_count = kernel_count};
    Model model = {.context = sg_create(&gpt2_plan, &options, error)};
    sg_status status =
        model.context ? load_weights(model.context, job->folder, error) : error->status;
    if (!status && transport->rank == 0)
        status = transcript_begin(&model.transcript, job, error);
    if (!status)
        status = continue_prompt(&model, job, error);
    sg_destroy(model.context);
    return transcript_end(&model.transcript, status, error);
}

static int run(Job *job) {
    Vocabulary *vocabulary = vocabulary_read(job->folder, "vocab.json", GPT2_DIM_VOCAB);
    job->vocabulary = vocabulary;
    job->threads = GPT2_WORLD_SIZE;
    int status = vocabulary ? job_run(job, generate) : 1;
    vocabulary_free(vocabulary);
    return status;
}

int main(int argc, char **argv) {
    Job job;
    int status = 2;
    if (job_read(&job, argc, argv) && !job.threads && !job.stages &&
        job_fits(&job, GPT2_DIM_VOCAB, GPT2_DIM_CONTEXT))
        status = run(&job);
    else
        fprintf(stderr, "usage: %s [--mpi] [--tokens N] [--logits FILE] FOLDER TOKEN_ID...\n",
                job.program);
    free(job.prompt);
    return status;
}
