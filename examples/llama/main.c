// Each rank makes two plans, which share their weights and caches. It runs the first on the prompt,
// and then the second once for each token.
#include "config.h"
#include "kernels.h"
#include "plan.h"

#include <shardgen/checkpoint.h>
#include <stdlib.h>

// A plan with its context. There is no header, so tensors are found by name.
typedef struct Runner {
    const sg_plan *plan;
    sg_context *context;
    int tokens, positions, logits, next;
} Runner;

typedef struct Engine {
    const Job *job;
    Runner prefill, decode;
    Transcript transcript;
    int position;
    sg_error *error;
} Engine;

static sg_status noted(const Engine *engine, const Runner *runner, sg_status status) {
    return status ? sg_error_set(engine->error, status, "%s", sg_message(runner->context)) : SG_OK;
}

static sg_status start(Engine *engine, const sg_transport *transport, Purpose purpose) {
    Runner *runner = purpose == PREFILL ? &engine->prefill : &engine->decode;
    const sg_plan *plan = llama_plan(engine->job, transport->size, purpose, engine->error);
    if (!plan)
        return engine->error->status;
    sg_options options = {.transport = transport, .kernels = kernels, .kernel_count = kernel_count};
    *runner = (Runner){plan,
                       sg_create(plan, &options, engine->error),
                       sg_find_tensor(plan, "tokens"),
                       sg_find_tensor(plan, "positions"),
                       sg_find_tensor(plan, "logits"),
                       sg_find_tensor(plan, "next")};
    return runner->context ? SG_OK : engine->error->status;
}

static sg_status load_weights(Engine *engine) {
    const Runner *runner = &engine->prefill;
    sg_status status = sg_allocate(runner->context);
    if (status)
        return noted(engine, runner, status);
    int frequencies = sg_find_tensor(runner->plan, "frequencies");
    float *values = sg_data(runner->context, frequencies);
    for (int i = 0; i < sg_shard(sg_view_of(runner->context), frequencies).numel; i++)
        values[i] = config_frequency(engine->job->config, i);
    sg_load_options options = {.convert = true, .skip = &frequencies, .skip_count = 1};
    sg_checkpoint *checkpoint = sg_checkpoint_open(engine->job->folder, engine->error);
    status = checkpoint ? sg_load(checkpoint, runner->context, &options, engine->error)
                        : engine->error->status;
    sg_checkpoint_close(checkpoint);
    return status;
}

static sg_status share_weights_and_caches(Engine *engine) {
    const Runner *from = &engine->prefill, *to = &engine->decode;
    sg_status status = SG_OK;
    for (int tensor = 0; !status && tensor < to->plan->tensor_count; tensor++) {
        const sg_tensor *row = &to->plan->tensors[tensor];
        if (row->role != SG_PARAM && row->role != SG_STATE)
            continue;
        int same = sg_find_tensor(from->plan, row->name);
        size_t bytes = sg_local_bytes(sg_view_of(from->context), same);
        if (bytes != sg_local_bytes(sg_view_of(to->context), tensor)) // a cache is `auto`
            return sg_error_set(engine->error, SG_ERROR_PLAN, "the plans differ on %s", row->name);
        status = sg_attach(to->context, tensor, sg_data(from->context, same), bytes);
    }
    return noted(engine, to, status ? status : sg_allocate(to->context));
}

// Runs on `count` tokens in each micro-batch. A rank holds only the inputs that its stage reads.
static sg_status feed(Engine *engine, const Runner *runner, const int32_t *tokens, int count) {
    const sg_view *view = sg_view_of(runner->context);
    for (int i = 0; i < runner->plan->microbatches; i++) {
        int32_t *ids = sg_microbatch_data(runner->context, runner->tokens, i);
        int32_t *positions = sg_microbatch_data(runner->context, runner->positions, i);
        for (int t = 0; t < sg_shard(view, runner->tokens).numel; t++)
            ids[t] = tokens[i * count + t];
        for (int t = 0; t < sg_shard(view, runner->positions).numel; t++)
            positions[t] = engine->position + t;
        engine->position += count;
    }
    return noted(engine, runner, sg_run(runner->context));
}

// It stops short of the last token, and of any others that are too few for a micro-batch each.
static sg_status prefill(Engine *engine) {
    const Job *job = engine->job;
    const Runner *runner = &engine->prefill;
    int size = sg_find_size(runner->plan, "T"), most = (int)runner->plan->sizes[size].max;
    for (;;) {
        int count = (job->prompt_length - 1 - engine->position) / runner->plan->microbatches;
        if (!count)
            return SG_OK;
        count = count < most ? count : most;
        sg_status status = noted(engine, runner, sg_bind(runner->context, size, count));
        if (status || (status = feed(engine, runner, job->prompt + engine->position, count)))
            return status;
    }
}

static sg_status decode(Engine *engine) {
    const Job *job = engine->job;
    const Runner *runner = &engine->decode;
    size_t bytes = sg_local_bytes(sg_view_of(runner->context), runner->logits);
    int32_t token = 0;
    while (engine->position + 1 < job->prompt_length + job->new_tokens) {
        if (engine->position < job->prompt_length)
            token = job->prompt[engine->position];
        sg_status status = feed(engine, runner, &token, 1);
        if (status)
            return status;
        if (engine->position < job->prompt_length)
            continue;
        token = (int32_t)((const int64_t *)sg_data(runner->context, runner->next))[0];
        transcript_save(&engine->transcript, sg_data(runner->context, runner->logits), bytes);
        if (config_stops_at(job->config, token))
            break;
        transcript_say(&engine->transcript, token);
    }
    return SG_OK;
}

// The rank that speaks is one that has the logits.
static sg_status begin_transcript(Engine *engine) {
    const Runner *runner = &engine->decode;
    if (!sg_owns_shard(sg_view_of(runner->context), runner->logits))
        return SG_OK;
    fputs(sg_plan_warnings(runner->plan), stderr);
    return transcript_begin(&engine->transcript, engine->job, engine->error);
}

static sg_status generate(const sg_transport *transport, const Job *job, sg_error *error) {
    Engine engine = {job, .error = error};
    bool failed = start(&engine, transport, PREFILL) || start(&engine, transport, DECODE) ||
                  load_weights(&engine) || share_weights_and_caches(&engine) ||
                  begin_transcript(&engine) || prefill(&engine) || decode(&engine);
    sg_destroy(engine.decode.context);
    sg_destroy(engine.prefill.context);
    sg_plan_free(engine.decode.plan);
    sg_plan_free(engine.prefill.plan);
    return transcript_end(&engine.transcript, failed ? error->status : SG_OK, error);
}

static int run(Job job) {
    Config config;
    if (!config_read(&config, job.folder))
        return 1;
    if (!job_fits(&job, config.vocabulary, config.context))
        return 2;
    Vocabulary *vocabulary = vocabulary_read(job.folder, "tokenizer.json", config.vocabulary);
    job.config = &config;
    job.vocabulary = vocabulary;
    int status = vocabulary ? job_run(&job, generate) : 1;
    vocabulary_free(vocabulary);
    return status;
}

int main(int argc, char **argv) {
    Job job;
    int status = 2;
    if (job_read(&job, argc, argv))
        status = run(job);
    else
        fprintf(stderr,
                "usage: %s [--threads N | --mpi] [--stages N] [--tokens N] [--logits FILE] FOLDER "
                "TOKEN_ID...\n",
                job.program);
    free(job.prompt);
    return status;
}
