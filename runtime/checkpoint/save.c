// Writes whole tensors from their shards, in two phases as MPI-IO does. The file is cut into
// blocks, which are dealt to the ranks in turn. In each round, every rank collects its block from
// those that hold the elements, and writes it in one call:
//
//     file      header | w ............... | w.exp_avg ....... | b |
//     round 1   [ rank 0    ][ rank 1    ][ rank 2    ]
//     round 2                                          [ rank 0    ]
//
// Were each rank to write its own shards, a split by columns would take a call for each row,
// partial values could not be written at all, and machines would share pages, which NFS does not
// merge.
//
// Ranks compare notes after each step that can fail, so all stop at the same point.
#include "collect.h"
#include "draft.h"
#include "numbers.h"
#include "shardgen/checkpoint.h"
#include "store.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_BLOCK = 4 << 20, LARGEST_BLOCK = 1 << 30 };

typedef struct SaveJob {
    sg_context *context;
    sg_save_options options;
    Pool pool;
    Collector collector;
    DraftFile draft;

    // In the order of the file.
    sg_stored *tensors;
    sg_operand *shards;
    size_t count;
    char *header;
    size_t header_size;
} SaveJob;

static bool is_saved(const SaveJob *job, const sg_tensor *row) {
    return row->role == SG_PARAM || (row->role == SG_STATE && !job->options.parameters_only);
}

// All that a rank can check and allocate alone.
static sg_status prepare(SaveJob *job) {
    sg_context *context = job->context;
    const sg_plan *plan = context->plan;
    size_t block = job->options.block_bytes, page = (size_t)sysconf(_SC_PAGESIZE), count = 0;
    if (block % page || block > LARGEST_BLOCK)
        return sg_context_fail(context, SG_ERROR_USAGE,
                               "`block_bytes` must be a multiple of %zu, up to 1 GiB", page);
    if (context->is_spoiled)
        return sg_context_fail(
            context, SG_ERROR_USAGE,
            "a run has failed, which leaves nothing fit to save until sg_resume()");
    if (!sg_uses_host_memory(context) && !context->comm.transport.device->copy_with_host)
        return sg_context_fail(context, SG_ERROR_USAGE,
                               "the transport's device has no `copy_with_host`");
    for (int i = 0; i < plan->tensor_count; i++) {
        if (!is_saved(job, &plan->tensors[i]))
            continue;
        if (sg_check_room(context, i, buffer_bytes(&context->buffers[i])))
            return SG_ERROR_BUFFER;
        if (sg_check_filled(context, i))
            return SG_ERROR_USAGE;
        count++;
    }
    job->tensors = TAKE(&job->pool, sg_stored, count);
    job->shards = TAKE(&job->pool, sg_operand, count);
    if (!job->tensors || !job->shards ||
        !sg_collector_init(&job->collector, context, (int64_t)block, &job->pool))
        return sg_context_fail(context, SG_ERROR_MEMORY, "out of memory while saving");
    return SG_OK;
}

// Each value becomes the largest that any rank has.
static sg_status agree(sg_context *context, uint64_t values[SG_AGREE_COUNT]) {
    const sg_transport *transport = &context->comm.transport;
    return sg_check_transport(context,
                              transport->agree ? transport->agree(transport->self, values) : NULL);
}

// Rows beyond a bound size stay in their buffer, and count again once it is larger. So they are
// saved too, unless some rank's buffer has no room for them.
static sg_status add_tensor(SaveJob *job, int tensor) {
    sg_context *context = job->context;
    const sg_tensor *row = &context->plan->tensors[tensor];
    sg_operand *shard = &job->shards[job->count];
    *shard = context->buffers[tensor].type->shard;
    sg_shape kept = *row->shape;
    bool is_larger = false;
    for (int dim = 0; dim < kept.dim_count; dim++) {
        if (!kept.varies[dim] || !sg_keeps_rows(context->plan, row, dim))
            continue;
        kept.varies[dim] = NULL;
        is_larger |= kept.dims[dim] > shard->global_shape[dim];
    }
    if (is_larger) {
        sg_operand larger;
        sg_shard_init(&larger, &context->view, &kept, row->layout, row->dtype);
        uint64_t is_short[SG_AGREE_COUNT] = {shard_bytes(&larger) > context->buffers[tensor].bytes};
        if (agree(context, is_short))
            return SG_ERROR_TRANSPORT;
        *shard = is_short[0] ? *shard : larger;
    }
    shard->data = context->buffers[tensor].data;
    sg_stored *stored = &job->tensors[job->count++];
    *stored = (sg_stored){row->name, .dtype = row->dtype, .dim_count = shard->dim_count,
                          .size = sg_dtype_size(row->dtype)};
    for (int dim = 0; dim < shard->dim_count; dim++)
        stored->size *= (size_t)(stored->shape[dim] = shard->global_shape[dim]);
    return SG_OK;
}

// The format allows no gaps, so wider types go first and all stay aligned.
static sg_status lay_out(SaveJob *job, uint64_t *id) {
    sg_context *context = job->context;
    const sg_plan *plan = context->plan;
    uint64_t options = job->options.block_bytes + job->options.parameters_only;
    uint64_t values[SG_AGREE_COUNT] = {sg_draft_id(), options, ~options};
    sg_status status = agree(context, values);
    if (!status && values[1] != ~values[2])
        return sg_context_fail(context, SG_ERROR_MISMATCH,
                               "ranks gave sg_save() different options");
    *id = values[0];
    for (size_t size = sg_dtype_size(SG_C128); size; size /= 2)
        for (int i = 0; !status && i < plan->tensor_count; i++)
            if (is_saved(job, &plan->tensors[i]) && sg_dtype_size(plan->tensors[i].dtype) == size)
                status = add_tensor(job, i);
    return status;
}

// Once the transport has failed, the first rank removes the draft under those that still write it.
static sg_status agree_on(sg_context *context, bool done) {
    sg_status status = sg_handshake(context, AT_SAVE, done ? SG_OK : SG_ERROR_FILE);
    return !done && context->is_broken
               ? sg_context_fail(context, SG_ERROR_TRANSPORT, "the transport failed while saving")
               : status;
}

static sg_status write_blocks(SaveJob *job, int position) {
    sg_context *context = job->context;
    int64_t block = job->collector.block_bytes, round = block * context->comm.transport.size;
    int64_t header_size = (int64_t)job->header_size, file_size = header_size;
    for (size_t i = 0; i < job->count; i++)
        file_size += (int64_t)job->tensors[i].size;

    size_t next = 0;             // the first tensor that is not finished
    int64_t place = header_size; // where that starts
    sg_status status = SG_OK;
    for (int64_t start = 0; !status && start < file_size; start += round) {
        for (; next < job->count && place < start + round; next++) {
            if (sg_collect(&job->collector, &job->shards[next], start - place))
                return SG_ERROR_TRANSPORT;
            if (place + (int64_t)job->tensors[next].size > start + round)
                break;
            place += (int64_t)job->tensors[next].size;
        }
        int64_t own = start + position * block;
        if (own < header_size)
            memcpy(job->collector.block, job->header + own,
                   (size_t)least(block, header_size - own));
        status = agree_on(context,
                          own >= file_size || sg_draft_write(&job->draft, job->collector.block,
                                                             (size_t)least(block, file_size - own),
                                                             own, &context->error));
    }
    return status;
}

static sg_status save(SaveJob *job, const char *path) {
    sg_context *context = job->context;
    sg_error *error = &context->error;
    DraftFile *draft = &job->draft;
    int position = sg_mesh_position(&context->plan->mesh, context->view.coords);
    uint64_t id = 0, runs = job->options.parameters_only ? 0 : sg_run_count(context);

    context->is_saving = true;
    sg_status status = sg_handshake(context, AT_SAVE, prepare(job));
    status = status ? status : lay_out(job, &id);
    if (!status) {
        job->header = sg_write_header(job->tensors, job->count, runs, &job->header_size, error);
        status = agree_on(context, job->header && sg_draft_name(draft, path, id, error) &&
                                       (position || sg_draft_create(draft, error)));
    }
    status = status ? status : write_blocks(job, position);
    status = status ? status : agree_on(context, sg_draft_close(draft, error));
    context->is_saving = false;
    return status ? status : agree_on(context, position || sg_draft_commit(draft, error));
}

sg_status sg_save(sg_context *context, const char *path, const sg_save_options *options,
                  sg_error *error) {
    SaveJob job = {context, .draft.descriptor = -1};
    job.options = options ? *options : job.options;
    if (!job.options.block_bytes)
        job.options.block_bytes = DEFAULT_BLOCK;
    sg_status status = sg_check_idle(context, "sg_save");
    status = status ? status : save(&job, path ? path : "");
    sg_draft_free(&job.draft);
    sg_collector_free(&job.collector);
    free(job.header);
    sg_pool_free(&job.pool);
    if (status && error)
        *error = context->error;
    return status;
}
