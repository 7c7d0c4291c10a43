// Errors, and how every rank comes to know of one. There are three ways:
//
//   - A rank that can go on says so at the next handshake, before or after a run.
//   - A rank that destroys its context leaves, which the others learn at their next handshake.
//   - A rank whose transport failed revokes it, which ends whatever the others are waiting in.
#include "context_state.h"
#include "numbers.h"

#include <stdarg.h>
#include <stdio.h>

sg_status sg_context_fail(sg_context *context, sg_status status, const char *format, ...) {
    Run *run = &context->run;
    if (run->state == RUN_GOING && run->failure)
        return run->failure;
    if (run->state == RUN_GOING)
        run->failure = status;
    sg_error error = {.status = status}; // an argument may be the last message
    va_list args;
    va_start(args, format);
    vsnprintf(error.message, sizeof error.message, format, args);
    va_end(args);
    context->error = error;
    return status;
}

const char *sg_message(const sg_context *context) {
    return context->error.message;
}

void sg_fail(sg_context *context, const char *reason) {
    sg_context_fail(context, SG_ERROR_KERNEL, "%s", reason);
}

static void revoke(sg_context *context, bool may_wait) {
    const sg_transport *transport = &context->comm.transport;
    context->is_broken = true;
    if (transport->revoke)
        transport->revoke(transport->self, may_wait);
}

sg_status sg_check_transport(sg_context *context, const char *problem) {
    if (!problem)
        return SG_OK;
    sg_status status = sg_context_fail(context, SG_ERROR_TRANSPORT, "%s", problem);
    revoke(context, context->run.state == RUN_GOING || context->is_saving);
    return status;
}

static sg_status report_mismatch(sg_context *context, Occasion occasion) {
    const sg_plan *plan = context->plan;
    if (occasion == AT_CREATE)
        return sg_context_fail(context, SG_ERROR_MISMATCH,
                               "ranks were built from different plans, or given different options; "
                               "rank %d has `%s`",
                               context->view.rank, plan->name);
    unsigned long long runs = sg_run_count(context);
    if (occasion == AT_SAVE)
        return sg_context_fail(
            context, SG_ERROR_MISMATCH,
            "rank %d is saving `%s` after %llu runs, but another rank is not, or "
            "has bound other sizes",
            context->view.rank, plan->name, runs);
    if (occasion == AT_END || !plan->size_count)
        return sg_context_fail(context, SG_ERROR_MISMATCH,
                               "rank %d is running `%s`, but another rank is not, or its count of "
                               "runs is not %llu",
                               context->view.rank, plan->name, runs);
    char sizes[256];
    for (size_t i = 0, used = 0; i < (size_t)plan->size_count && used < sizeof sizes; i++)
        used += (size_t)snprintf(sizes + used, sizeof sizes - used, " %s=%lld", plan->sizes[i].name,
                                 (long long)context->sizes[i]);
    return sg_context_fail(context, SG_ERROR_MISMATCH,
                           "ranks have bound different sizes, or are running different plans; "
                           "rank %d has%s in `%s`, after %llu runs",
                           context->view.rank, sizes, plan->name, runs);
}

static const char *status_phrase(uint64_t status) {
    switch (status) {
    case SG_ERROR_BUFFER:
        return "has a buffer that is missing or too short";
    case SG_ERROR_MISMATCH:
        return "has a plan that does not fit";
    case SG_ERROR_SKIPPED:
        return "skipped a step";
    case SG_ERROR_KERNEL:
        return "has a kernel that failed or is missing";
    case SG_ERROR_MEMORY:
        return "ran out of memory";
    case SG_ERROR_FILE:
        return "could not write the checkpoint";
    case SG_ERROR_CAPACITY:
        return "found more rows for some experts than `expert_capacity` allows";
    default:
        return "had an error";
    }
}

static int global_rank(const sg_context *context, uint64_t address) {
    for (int i = 0; context->comm.addresses && i < context->comm.transport.size; i++)
        if (context->comm.addresses[i] == (int)address)
            return context->plan->mesh.ranks[i];
    return (int)address;
}

static sg_status agree(sg_context *context, Occasion occasion, uint64_t values[SG_AGREE_COUNT],
                       sg_status status) {
    const sg_transport *transport = &context->comm.transport;
    const char *problem = transport->agree(transport->self, values);
    if (!problem)
        return status;
    status = status ? status : sg_context_fail(context, SG_ERROR_TRANSPORT, "%s", problem);
    // Other ranks may have got through: into a run, or else back to model code.
    revoke(context, occasion == AT_BEGIN || context->is_saving);
    return status;
}

// Of the sizes that are bound `per` just these axes.
static uint64_t hash_sizes(const sg_context *context, uint64_t digest, unsigned per) {
    for (int i = 0; context->sizes && i < context->plan->size_count; i++)
        if (!context->plan->sizes[i].is && context->plan->sizes[i].per == per)
            digest = hash_word(digest, (uint64_t)context->sizes[i]);
    return digest;
}

// Each group of ranks that share their coordinates on these axes takes a turn to compare its sizes.
static sg_status compare_in_groups(sg_context *context, unsigned per) {
    const sg_mesh *mesh = &context->plan->mesh;
    int groups = 1, own = 0;
    for (int axis = 0; axis < mesh->axis_count; axis++)
        if (per >> axis & 1) {
            groups *= mesh->sizes[axis];
            own = own * mesh->sizes[axis] + context->view.coords[axis];
        }
    uint64_t digest = hash_sizes(context, 0, per);
    sg_status status = SG_OK;
    for (int group = 0; !status && group < groups && groups < sg_mesh_size(mesh); group++) {
        uint64_t values[SG_AGREE_COUNT] = {0, group == own ? digest : 0,
                                           group == own ? ~digest : 0};
        status = agree(context, AT_BEGIN, values, SG_OK);
        if (!status && (values[1] || values[2]) && values[1] != ~values[2])
            status = report_mismatch(context, AT_BEGIN);
    }
    return status;
}

static sg_status compare_own_sizes(sg_context *context) {
    const sg_size *sizes = context->plan->sizes;
    sg_status status = SG_OK;
    for (int i = 0; !status && i < context->plan->size_count; i++) {
        int first = 0;
        while (sizes[first].per != sizes[i].per)
            first++;
        status = sizes[i].per && first == i ? compare_in_groups(context, sizes[i].per) : SG_OK;
    }
    return status;
}

sg_status sg_handshake(sg_context *context, Occasion occasion, sg_status status) {
    const sg_transport *transport = &context->comm.transport;
    if (context->is_broken && !status)
        return sg_context_fail(context, SG_ERROR_TRANSPORT, "the transport failed earlier");
    if (context->is_broken || !transport->agree ||
        ((occasion == AT_BEGIN || occasion == AT_END) && context->options.no_handshake))
        return status;
    uint64_t digest = hash_word(hash_word(context->fingerprint, occasion), sg_run_count(context));
    digest = hash_sizes(context, digest, 0);
    for (int i = 0; occasion == AT_SAVE && i < context->resizable_count; i++) {
        const sg_operand *saved = &context->buffers[context->resizable[i]].type->shard;
        for (int dim = 0; dim < saved->dim_count; dim++) // even a size with `per` must then agree
            digest = hash_word(digest, (uint64_t)saved->global_shape[dim]);
    }

    // All digests are equal when the largest is also the smallest.
    uint64_t failure = status ? (uint64_t)context->view.rank << 8 | status : 0;
    uint64_t values[SG_AGREE_COUNT] = {failure, digest, ~digest};
    status = agree(context, occasion, values, status);
    if (status)
        return status;
    if (values[0] >= SG_LEFT)
        return sg_context_fail(context, SG_ERROR_PEER, "rank %d has destroyed its context",
                               global_rank(context, values[0] - SG_LEFT));
    if (values[0])
        return sg_context_fail(context, SG_ERROR_PEER, "rank %d %s", (int)(values[0] >> 8),
                               status_phrase(values[0] & 0xff));
    if (values[1] != ~values[2])
        return report_mismatch(context, occasion);
    return occasion == AT_BEGIN ? compare_own_sizes(context) : SG_OK;
}

void sg_leave(sg_context *context) {
    const sg_transport *transport = &context->comm.transport;
    if (context->is_broken || !transport->agree || context->options.no_handshake)
        return;
    const char *problem = transport->leave ? transport->leave(transport->self) : NULL;
    // A rank that is in a handshake gives a digest and its complement, which are not both 0.
    for (bool all_left = transport->leave; !all_left && !problem;) {
        uint64_t values[SG_AGREE_COUNT] = {SG_LEFT + (uint64_t)transport->rank};
        problem = transport->agree(transport->self, values);
        all_left = !values[1] && !values[2];
    }
    sg_check_transport(context, problem);
}
