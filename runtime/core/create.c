// Setting a context up, and taking it down.
#include "context_state.h"
#include "host.h"
#include "placement.h"

#include <stdlib.h>
#include <string.h>

static int by_value(const void *left, const void *right) {
    int a = *(const int *)left, b = *(const int *)right;
    return (a > b) - (a < b);
}

// The transport numbers the ranks of the mesh from 0, in order.
static bool find_place(sg_context *context, Pool *scratch) {
    const sg_mesh *mesh = &context->plan->mesh;
    int rank = context->site.transport.rank;
    if (mesh->ranks) {
        size_t size = (size_t)sg_mesh_size(mesh);
        int *sorted = TAKE(scratch, int, size), *addresses = TAKE(&context->pool, int, size);
        if (!sorted || !addresses)
            return false;
        qsort(memcpy(sorted, mesh->ranks, size * sizeof(int)), size, sizeof(int), by_value);
        for (size_t i = 0; i < size; i++) {
            const int *found = bsearch(&mesh->ranks[i], sorted, size, sizeof(int), by_value);
            addresses[i] = (int)(found - sorted);
        }
        context->site.addresses = addresses;
        rank = sorted[rank];
    }
    return sg_view_init(&context->view, context->plan, rank);
}

static bool prepare_calls(sg_context *context) {
    int operand_count = 0, peer_count = 0;
    for (int i = 0; i < context->plan->step_count; i++) {
        int count = sg_step_operand_count(&context->plan->steps[i]);
        operand_count = count > operand_count ? count : operand_count;
    }
    for (const MovePart *move = context->moves; move; move = move->next)
        peer_count = move->peer_count > peer_count ? move->peer_count : peer_count;
    for (int i = 0; i < SG_MAX_IN_FLIGHT; i++) {
        context->run.flights[i].parcels = TAKE(&context->pool, sg_parcel, 2 * peer_count);
        if (!context->run.flights[i].parcels)
            return false;
    }
    context->call_operands = TAKE(&context->pool, sg_operand, operand_count);
    return context->call_operands != NULL;
}

static sg_status check_fit(sg_context *context) {
    const sg_plan *plan = context->plan;
    const sg_transport *transport = &context->site.transport;
    if (plan->format != SG_FORMAT)
        return sg_context_fail(context, SG_ERROR_MISMATCH,
                               "the plan has format %d, but this runtime reads format %d; generate "
                               "it again",
                               plan->format, SG_FORMAT);
    if (transport->size != sg_mesh_size(&plan->mesh))
        return sg_context_fail(context, SG_ERROR_MISMATCH,
                               "plan `%s` is for %d rank(s), but it was started on %d", plan->name,
                               sg_mesh_size(&plan->mesh), transport->size);
    if (transport->rank < 0 || transport->rank >= transport->size)
        return sg_context_fail(context, SG_ERROR_USAGE, "the transport has rank %d of %d",
                               transport->rank, transport->size);
    if (context->options.overlap < 0)
        return sg_context_fail(context, SG_ERROR_USAGE, "`overlap` cannot be negative");
    return SG_OK;
}

static sg_status out_of_memory(sg_context *context) {
    return sg_context_fail(context, SG_ERROR_MEMORY, "out of memory while setting up `%s`",
                           context->plan->name);
}

static Subgroup *split_for(const sg_context *context, const sg_group *group) {
    Subgroup *split = context->splits;
    while (split && memcmp(&split->group, group, sizeof *group) != 0)
        split = split->next;
    return split;
}

static const sg_group *group_to_split(const sg_context *context, int step) {
    const MovePart *move = context->actions[step].move;
    if (!move || !move->may_be_collective)
        return NULL;
    bool is_everyone = move->peer_count == context->site.transport.size && !context->site.addresses;
    return is_everyone ? NULL : &context->plan->steps[step].move->group;
}

static bool list_splits(sg_context *context) {
    for (int i = 0; i < context->plan->step_count; i++) {
        const sg_group *group = group_to_split(context, i);
        if (!group || split_for(context, group))
            continue;
        Subgroup *split = TAKE(&context->pool, Subgroup, 1);
        if (!split)
            return false;
        *split = (Subgroup){.group = *group, .next = context->splits};
        context->splits = split;
    }
    return true;
}

// All that one rank can do alone.
static sg_status prepare(sg_context *context) {
    sg_status status = check_fit(context);
    if (status)
        return status;
    Pool scratch = {0};
    bool done = find_place(context, &scratch) && sg_prepare_buffers(context, &scratch) &&
                sg_prepare_actions(context, &scratch) && sg_prepare_arena(context, &scratch) &&
                prepare_calls(context) && list_splits(context);
    sg_pool_free(&scratch);
    if (!done)
        return out_of_memory(context);
    context->fingerprint = sg_fingerprint(context);
    return sg_prepare_kernels(context);
}

static sg_status open_splits(sg_context *context) {
    const sg_transport *transport = &context->site.transport;
    for (Subgroup *split = context->splits; split; split = split->next) {
        int first[SG_MAX_AXES];
        sg_group_member(&split->group, context->view.coords, 0, first);
        const char *problem =
            transport->split(transport->self, sg_mesh_position(&context->plan->mesh, first),
                             sg_group_index(&split->group, context->view.coords), &split->handle);
        if (problem)
            return sg_check_transport(context, problem);
    }
    for (int i = 0; i < context->plan->step_count; i++) {
        const sg_group *group = group_to_split(context, i);
        if (group)
            context->actions[i].move->group = split_for(context, group)->handle;
    }
    return SG_OK;
}

static void release_all(sg_context *context) {
    const sg_transport *transport = &context->site.transport;
    for (const Subgroup *split = context->splits; split; split = split->next)
        if (split->handle)
            transport->release(transport->self, split->handle);
    if (context->allocation)
        transport->device->release(transport->self, context->allocation);
    sg_pool_free(&context->pool);
}

static void take_options(sg_context *context, const sg_plan *plan, const sg_options *options) {
    *context = (sg_context){.plan = plan, .site.transport.size = 1};
    if (options)
        context->options = *options;
    if (context->options.transport)
        context->site.transport = *context->options.transport;
    if (!context->site.transport.device)
        context->site.transport.device = &sg_host_device;
    context->view.rank = context->site.transport.rank;
}

sg_context *sg_create(const sg_plan *plan, const sg_options *options, sg_error *error) {
    // Without memory for a context, a rank still has to tell the others.
    sg_context spare, *made = malloc(sizeof *made), *context = made ? made : &spare;
    take_options(context, plan, options);
    sg_status status = made ? prepare(context) : out_of_memory(context);
    if (!sg_handshake(context, AT_CREATE, status) && !open_splits(context))
        return made;
    if (error)
        *error = context->error;
    release_all(context);
    free(made);
    return NULL;
}

void sg_destroy(sg_context *context) {
    if (!context)
        return;
    if (context->run.state == RUN_GOING) {
        sg_context_fail(context, SG_ERROR_SKIPPED, "the context was destroyed during a run");
        sg_end(context);
    }
    sg_leave(context);
    release_all(context);
    free(context);
}

const sg_view *sg_view_of(const sg_context *context) {
    return &context->view;
}

bool sg_uses_host_memory(const sg_context *context) {
    return context->site.transport.device == &sg_host_device;
}
