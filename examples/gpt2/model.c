#include "model.h"

#include "kernels.h"

#include <shardgen/checkpoint.h>

typedef struct Model {
    sg_context *context;
    const Job *job;
    bool speaks; // it is rank 0
    FILE *logits_file;
    int position;
    int32_t next_token;
} Model;

static int32_t largest_at(const float *logits) {
    int32_t best = 0;
    for (int32_t token = 1; token < VOCABULARY_SIZE; token++)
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
    if (model->logits_file)
        fwrite(logits, sizeof(float[VOCABULARY_SIZE]), (size_t)count, model->logits_file);
    model->next_token = largest_at(logits + (size_t)(count - 1) * VOCABULARY_SIZE);
    return SG_OK;
}

static void say(const Model *model, int32_t token) {
    if (model->speaks) {
        vocabulary_print(model->job->vocabulary, token, stdout);
        fflush(stdout);
    }
}

static sg_status continue_prompt(Model *model) {
    const Job *job = model->job;
    sg_status status = SG_OK;
    while (!status && model->position < job->prompt_length) {
        int left = job->prompt_length - model->position;
        status = feed(model, job->prompt + model->position,
                      left < GPT2_SIZE_T_MAX ? left : GPT2_SIZE_T_MAX);
    }
    for (int i = 0; !status && i < job->prompt_length; i++)
        say(model, job->prompt[i]);
    for (int i = 1; !status && i <= job->new_tokens; i++) {
        say(model, model->next_token);
        if (i < job->new_tokens)
            status = feed(model, &model->next_token, 1);
    }
    if (model->speaks && !status)
        putchar('\n');
    return status;
}

static sg_status load_weights(Model *model, sg_error *error) {
    sg_status status = sg_allocate(model->context);
    if (status)
        return sg_error_set(error, status, "%s", sg_message(model->context));
    sg_checkpoint *checkpoint = sg_checkpoint_open(model->job->folder, error);
    status = checkpoint ? sg_load(checkpoint, model->context, NULL, error) : error->status;
    sg_checkpoint_close(checkpoint);
    return status;
}

static sg_status run(Model *model, sg_error *error) {
    const char *path = model->speaks ? model->job->logits_path : NULL;
    if (path && !(model->logits_file = fopen(path, "wb")))
        return sg_error_set(error, SG_ERROR_FILE, "cannot write %s", path);
    sg_status status = continue_prompt(model);
    if (status)
        sg_error_set(error, status, "%s", sg_message(model->context));
    if (path && (ferror(model->logits_file) | fclose(model->logits_file)))
        return sg_error_set(error, SG_ERROR_FILE, "cannot write %s", path);
    return status;
}

int generate(const sg_transport *transport, void *job) {
    sg_options options = {
        .transport = transport, .kernels = gpt2_kernels, .kernel_count = gpt2_kernel_count};
    sg_error error;
    Model model = {.context = sg_create(&gpt2_plan, &options, &error),
                   .job = job,
                   .speaks = transport->rank == 0};
    bool failed = !model.context || load_weights(&model, &error) || run(&model, &error);
    if (failed)
        fprintf(stderr, "gpt2: rank %d: %s\n", transport->rank, error.message);
    sg_destroy(model.context);
    return failed;
}
