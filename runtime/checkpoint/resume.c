// Fills a context from a checkpoint. It first works out the plan as the file has it: a copy in
// which every tensor to be loaded is a parameter, under the name and at the sizes that it is stored
// with. That copy is checked and loaded like any other.
#include "context_state.h"
#include "load.h"
#include "numbers.h"
#include "store.h"

#include <stdlib.h>
#include <string.h>

#define MASTER ".master"

typedef struct Loading {
    const sg_checkpoint *checkpoint;
    sg_context *context;
    const sg_load_options *options;
    Pool pool;
    sg_plan plan;    // as the file has it
    sg_tensor *rows; // its tensors; SG_STATE starts as zeros, and SG_INPUT is left to model code
    bool *is_owed;   // by tensor: a master copy that is left to model code
    int64_t *sizes;  // to bind; -1: as it is
    uint64_t run_count;
} Loading;

// A name, or the start of one.
typedef struct NamePrefix {
    const char *text;
    size_t length;
} NamePrefix;

static int by_row_name(const void *left, const void *right) {
    return strcmp((*(sg_tensor *const *)left)->name, (*(sg_tensor *const *)right)->name);
}

static int against_row_name(const void *key, const void *row) {
    const NamePrefix *prefix = key;
    const char *name = (*(sg_tensor *const *)row)->name;
    int order = strncmp(prefix->text, name, prefix->length);
    return order ? order : -(name[prefix->length] != 0);
}

// The parameter of which a state is the master copy, or NULL.
static const sg_tensor *copied_by(const sg_tensor *state, sg_tensor **parameters, size_t count) {
    const char *dot = state->of_optimizer ? strrchr(state->name, '.') : NULL;
    sg_tensor **found = dot && strcmp(dot, MASTER) == 0
                            ? bsearch(&(NamePrefix){state->name, (size_t)(dot - state->name)},
                                      parameters, count, sizeof *parameters, against_row_name)
                            : NULL;
    return found ? *found : NULL;
}

// -1 when the file has no optimizer.
static int64_t stored_steps(const sg_checkpoint *checkpoint) {
    const sg_stored *step = sg_checkpoint_find(checkpoint, OPTIMIZER_STEP);
    int64_t count = -1;
    if (step && step->dtype == SG_I64 && step->numel == 1)
        memcpy(&count, step->data, sizeof count);
    return count;
}

// A parameter that has become as wide as its master copy was goes on from that.
static bool prefer_master(Loading *loading, sg_tensor *parameter) {
    const sg_stored *own = sg_checkpoint_find(loading->checkpoint, parameter->name);
    if (!own || own->dtype == SG_DTYPE_COUNT ||
        sg_dtype_size(own->dtype) >= sg_dtype_size(parameter->dtype))
        return true;
    size_t length = strlen(parameter->name);
    char *name = TAKE(&loading->pool, char, length + sizeof MASTER);
    if (name)
        memcpy((char *)memcpy(name, parameter->name, length) + length, MASTER, sizeof MASTER);
    if (name && sg_checkpoint_find(loading->checkpoint, name))
        parameter->name = name;
    return name != NULL;
}

// Marks the states that are loaded, and of the others leaves the optimizer's alone as SG_STATE. The
// model's state and the optimizer's are each in the file whole or not at all, and the optimizer's
// not without the model's.
static sg_status choose_states(Loading *loading, sg_tensor **parameters, size_t parameter_count,
                               bool resumes) {
    const sg_checkpoint *checkpoint = loading->checkpoint;
    int64_t steps = stored_steps(checkpoint);
    const char *present[2] = {0}, *missing[2] = {0}; // of the model, and of the optimizer
    for (int i = 0; i < loading->plan.tensor_count; i++) {
        sg_tensor *row = &loading->rows[i];
        bool of_optimizer = row->of_optimizer;
        const sg_tensor *copied = resumes ? copied_by(row, parameters, parameter_count) : NULL;
        // The next step overwrites a parameter from its master copy, so they are skipped together.
        loading->is_owed[i] =
            copied && steps > 0 && (row->role != SG_STATE || copied->role != SG_PARAM);
        row->role = loading->is_owed[i] ? SG_INPUT : row->role;
        if (row->role != SG_STATE)
            continue;
        const sg_stored *stored = resumes ? sg_checkpoint_find(checkpoint, row->name) : NULL;
        if (!stored && copied && steps >= 0) {
            if (!steps)
                continue; // the first step takes it from the parameter
            stored = sg_checkpoint_find(checkpoint, copied->name);
        }
        if (stored)
            row->name = stored->name;
        (stored ? present : missing)[of_optimizer] = row->name;
        row->role = stored ? SG_PARAM : of_optimizer ? SG_STATE : SG_INPUT;
    }
    const char *lacked = present[1] && missing[1] ? missing[1] : missing[0];
    const char *had = present[1] ? present[1] : present[0];
    if (had && lacked)
        return sg_context_fail(loading->context, SG_ERROR_FILE,
                               "the checkpoint has the state `%s` but not `%s`; sg_load() takes "
                               "its parameters alone",
                               had, lacked);
    if (resumes && !missing[1])
        loading->run_count =
            (uint64_t)greatest(0, checkpoint->run_count >= 0 ? checkpoint->run_count : steps);
    return SG_OK;
}

// Takes the tensor's dimensions from its stored shape. One that does not fit is left to fail the
// comparison of shapes. Unless a dimension keeps its rows, the sizes must be bound to match it.
static sg_status take_sizes(Loading *loading, sg_tensor *row) {
    const sg_plan *plan = &loading->plan;
    const sg_stored *stored = sg_checkpoint_find(loading->checkpoint, row->name);
    sg_shape *shape = TAKE(&loading->pool, sg_shape, 1);
    int64_t *bound = TAKE(&loading->pool, int64_t, plan->size_count);
    if (!shape || !bound)
        return sg_context_fail(loading->context, SG_ERROR_MEMORY, "out of memory");
    *shape = *row->shape;
    for (int dim = 0; dim < shape->dim_count; dim++) {
        const sg_formula *size = shape->varies[dim];
        shape->varies[dim] = NULL;
        int64_t length = stored ? stored->shape[dim] : -1;
        if (!size || length < 0 || length > shape->dims[dim] || length % size->grain)
            continue;
        if (sg_keeps_rows(plan, row, dim)) {
            shape->dims[dim] = length;
            continue;
        }
        int solved = sg_formula_solve(size, length, loading->sizes);
        if (solved >= 0 && !sg_size_admits(&plan->sizes[solved], loading->sizes[solved])) {
            loading->sizes[solved] = -1;
            continue;
        }
        // The sizes that the checkpoint does not settle stay as they are.
        for (int i = 0; i < plan->size_count; i++) {
            bound[i] = loading->sizes[i] < 0 ? loading->context->sizes[i] : loading->sizes[i];
            loading->sizes[i] = sg_formula_uses(size, i) ? bound[i] : loading->sizes[i];
        }
        if ((shape->dims[dim] = sg_formula_value(size, bound)) != length)
            return sg_context_fail(loading->context, SG_ERROR_FILE,
                                   "the checkpoint has `%s` at %s=%lld, but another tensor, or "
                                   "the sizes that are bound, at %lld",
                                   row->name, size->text, (long long)length,
                                   (long long)shape->dims[dim]);
    }
    row->shape = shape;
    return SG_OK;
}

static sg_status describe_file(Loading *loading, bool resumes) {
    sg_context *context = loading->context;
    const sg_plan *plan = context->plan;
    sg_tensor **parameters = TAKE(&loading->pool, sg_tensor *, plan->tensor_count);
    loading->plan = *plan;
    loading->plan.tensors = loading->rows = TAKE(&loading->pool, sg_tensor, plan->tensor_count);
    loading->sizes = TAKE(&loading->pool, int64_t, plan->size_count);
    loading->is_owed = TAKE(&loading->pool, bool, plan->tensor_count);
    if (!parameters || !loading->rows || !loading->sizes || !loading->is_owed)
        return sg_context_fail(context, SG_ERROR_MEMORY, "out of memory");
    for (int i = 0; i < plan->size_count; i++)
        loading->sizes[i] = -1;
    size_t parameter_count = 0;
    for (int i = 0; i < plan->tensor_count; i++) {
        loading->rows[i] = plan->tensors[i];
        if (plan->tensors[i].role == SG_PARAM)
            parameters[parameter_count++] = &loading->rows[i];
        if (sg_is_skipped(loading->options, i) && plan->tensors[i].role != SG_COMPUTED)
            loading->rows[i].role = SG_INPUT;
    }
    qsort(parameters, parameter_count, sizeof *parameters, by_row_name);
    sg_status status = choose_states(loading, parameters, parameter_count, resumes);
    bool has_masters = resumes && stored_steps(loading->checkpoint) > 0;
    for (int i = 0; !status && i < plan->tensor_count; i++) {
        sg_tensor *row = &loading->rows[i];
        if (row->role != SG_PARAM)
            continue;
        if (has_masters && !prefer_master(loading, row))
            return sg_context_fail(context, SG_ERROR_MEMORY, "out of memory");
        if (context->buffers[i].type->varies)
            status = resumes ? take_sizes(loading, row)
                             : sg_check_largest(&context->view, i, &context->error);
    }
    return status;
}

// Nothing is written until all has been checked.
static sg_status fill(Loading *loading) {
    sg_context *context = loading->context;
    const sg_transport *transport = &context->comm.transport;
    sg_view view = context->view;
    view.plan = &loading->plan;
    size_t largest = 0;
    sg_status status =
        sg_load_check(loading->checkpoint, view.plan, loading->options, &context->error);
    for (int i = 0; !status && i < view.plan->tensor_count; i++) {
        size_t bytes = loading->rows[i].role == SG_PARAM ? sg_local_bytes(&view, i) : 0;
        largest = bytes > largest ? bytes : largest;
        status = bytes ? sg_check_room(context, i, bytes) : SG_OK;
    }
    bool is_host = sg_uses_host_memory(context);
    char *staged = is_host ? NULL : TAKE(&loading->pool, char, largest);
    if (!status && !is_host && !staged)
        status = sg_context_fail(context, SG_ERROR_MEMORY, "out of memory");
    for (int i = 0; !status && i < view.plan->size_count; i++)
        status = loading->sizes[i] >= 0 ? sg_bind_anew(context, i, loading->sizes[i]) : SG_OK;

    sg_matcher matcher = sg_matcher_new(loading->checkpoint, view.plan, loading->options);
    for (int i = 0; !status && i < view.plan->tensor_count; i++) {
        LocalBuffer *buffer = &context->buffers[i];
        size_t bytes =
            buffer->bytes < buffer->type->capacity ? buffer->bytes : buffer->type->capacity;
        buffer->is_owed = loading->is_owed[i] && bytes;
        if (loading->rows[i].role == SG_STATE && bytes)
            transport->device->fill(transport->self, buffer->data, (int64_t)bytes, 1, 0);
        if (loading->rows[i].role != SG_PARAM || !(bytes = sg_local_bytes(&view, i)))
            continue;
        buffer->is_exposed = true;
        status = sg_load_shard(&matcher, &view, i, is_host ? buffer->data : staged, bytes,
                               &context->error);
        if (!status && !is_host)
            status = sg_check_transport(context, transport->device->copy_with_host(
                                                     transport->self, buffer->data, staged, bytes));
    }
    sg_matcher_free(&matcher);
    return status;
}

// Whether something that runs update is neither loaded, zeroed, nor taken on by model code.
static bool leaves_state(const Loading *loading) {
    const sg_plan *plan = &loading->plan;
    for (const sg_update *update = plan->updates; update < plan->updates + plan->update_count;
         update++)
        if (loading->rows[update->state].role == SG_INPUT && !loading->is_owed[update->state] &&
            !sg_is_skipped(loading->options, update->state))
            return true;
    return false;
}

static sg_status load(const sg_checkpoint *checkpoint, sg_context *context,
                      const sg_load_options *options, bool resumes, sg_error *error) {
    Loading loading = {checkpoint, context, .options = options};
    sg_status status = sg_check_idle(context, resumes ? "sg_resume" : "sg_load");
    if (!status && !sg_uses_host_memory(context) && !context->comm.transport.device->copy_with_host)
        status = sg_context_fail(context, SG_ERROR_USAGE,
                                 "the transport's device has no `copy_with_host`: call "
                                 "sg_load_tensor() and upload");
    status = status ? status : describe_file(&loading, resumes);
    status = status ? status : fill(&loading);
    if (!status && resumes)
        sg_set_run_count(context, loading.run_count);
    context->is_spoiled &= status || leaves_state(&loading);
    sg_pool_free(&loading.pool);
    if (status && error)
        *error = context->error;
    return status;
}

sg_status sg_load(const sg_checkpoint *checkpoint, sg_context *context,
                  const sg_load_options *options, sg_error *error) {
    return load(checkpoint, context, options, false, error);
}

sg_status sg_resume(const sg_checkpoint *checkpoint, sg_context *context,
                    const sg_load_options *options, sg_error *error) {
    return load(checkpoint, context, options, true, error);
}
