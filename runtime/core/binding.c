// The run-time sizes that model code binds.
#include "context_state.h"

#include <string.h>

void sg_derive_sizes(sg_context *context) {
    for (int i = 0; i < context->plan->size_count; i++)
        if (context->plan->sizes[i].is)
            context->sizes[i] = sg_formula_value(context->plan->sizes[i].is, context->sizes);
}

// Only as the first dimension, and unsplit, does a size leave each element where it was.
bool sg_keeps_rows(const sg_plan *plan, const sg_tensor *tensor, int dim) {
    for (int d = 0; d < dim; d++)
        if (tensor->shape->dims[d] != 1)
            return false;
    for (int axis = 0; axis < plan->mesh.axis_count; axis++)
        if (tensor->layout[axis].pieces && tensor->layout[axis].dim == dim)
            return false;
    return true;
}

static bool is_rearranged(const sg_plan *plan, const sg_tensor *tensor, int size) {
    for (int dim = 0; dim < tensor->shape->dim_count; dim++)
        if (sg_formula_uses(tensor->shape->varies[dim], size) && !sg_keeps_rows(plan, tensor, dim))
            return true;
    return false;
}

// Contexts that share a buffer know nothing of each other, so only its bytes can tell. Zeros mean
// the same at any size; a device's memory cannot be looked at.
static bool is_filled(const sg_context *context, const LocalBuffer *buffer) {
    if (context->run_count)
        return true;
    size_t bytes = buffer->bytes < buffer->type->capacity ? buffer->bytes : buffer->type->capacity;
    return buffer->is_exposed && bytes &&
           (!sg_uses_host_memory(context) || buffer->data[0] ||
            memcmp(buffer->data, buffer->data + 1, bytes - 1) != 0);
}

static sg_status check_contents_keep(sg_context *context, int size, int64_t value) {
    const sg_plan *plan = context->plan;
    if (size < 0 || size >= plan->size_count || context->sizes[size] == value)
        return SG_OK;
    for (int i = 0; i < context->resizable_count; i++) {
        const sg_tensor *tensor = &plan->tensors[context->resizable[i]];
        if (!is_rearranged(plan, tensor, size) ||
            !is_filled(context, &context->buffers[context->resizable[i]]))
            continue;
        context->refused_sizes[size] = true;
        return sg_context_fail(context, SG_ERROR_USAGE,
                               "changing %s would change which elements of the %s `%s` a rank's "
                               "bytes stand for; call sg_bind_anew() if model code sees to that",
                               plan->sizes[size].name,
                               tensor->role == SG_STATE ? "state" : "parameter", tensor->name);
    }
    return SG_OK;
}

sg_status sg_bind(sg_context *context, int size, int64_t value) {
    sg_status status = sg_check_idle(context, "sg_bind");
    status = status ? status : check_contents_keep(context, size, value);
    return status ? status : sg_bind_anew(context, size, value);
}

sg_status sg_bind_anew(sg_context *context, int size, int64_t value) {
    sg_status status = sg_check_idle(context, "sg_bind_anew");
    if (status)
        return status;
    if (size < 0 || size >= context->plan->size_count)
        return sg_context_fail(context, SG_ERROR_USAGE, "plan `%s` has no run-time size %d",
                               context->plan->name, size);
    const sg_size *row = &context->plan->sizes[size];
    if (row->is)
        return sg_context_fail(context, SG_ERROR_USAGE, "%s cannot be bound: it is %s", row->name,
                               row->is->text);
    context->refused_sizes[size] = !sg_size_admits(row, value);
    if (context->refused_sizes[size])
        return sg_context_fail(context, SG_ERROR_USAGE,
                               "%s cannot be %lld: it goes from %lld to %lld in steps of %lld",
                               row->name, (long long)value, (long long)row->min,
                               (long long)row->max, (long long)row->multiple_of);
    if (context->sizes[size] == value)
        return SG_OK;
    context->sizes[size] = value;
    sg_derive_sizes(context);
    sg_bind_arguments(context);
    for (ShardType *type = context->varying_types; type; type = type->next_varying)
        sg_shard_init(&type->shard, &context->view, type->shape, type->shard.layout,
                      type->shard.dtype);
    for (MovePart *move = context->moves; move; move = move->next)
        if (move->from->varies)
            sg_move_bind(move, &context->comm);
    return SG_OK;
}
