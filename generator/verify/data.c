#include "verify/data.h"

#include "emit/units.h"
#include "shardgen/convert.h"
#include "verify/difference.h"
#include "verify/element.h"

#include <string.h>

static const sg_stored *find_stored(const sg_checkpoint *data, const Tensor *tensor) {
    const sg_stored *stored = sg_checkpoint_find(data, tensor->name);
    EACH (alias, tensor->aliases)
        stored = stored ? stored : sg_checkpoint_find(data, *alias);
    if (!stored && tensor->checkpoint_names.count == 1)
        stored = sg_checkpoint_find(data, tensor->checkpoint_names.at[0]);
    return stored;
}

static const sg_stored *find_supplied(const sg_checkpoint *data, const Tensor *tensor) {
    return tensor->role == ROLE_COMPUTED ? NULL : find_stored(data, tensor);
}

static const sg_stored *find_expected(const sg_checkpoint *data, const Output *output) {
    if (output->tensor->role != ROLE_COMPUTED)
        return NULL;
    const sg_stored *stored = sg_checkpoint_find(data, output->name);
    return stored ? stored : find_stored(data, output->tensor);
}

// A value that is not allowed is left for the check of shapes to report.
static void bind_sizes(Trial *trial, const Shape *shape, const sg_stored *stored) {
    for (int dim = 0; dim < shape->dim_count && dim < stored->dim_count; dim++) {
        const RunSize *size = shape->varies[dim];
        if (!size || !shape->dims[dim])
            continue;
        int64_t value = stored->shape[dim] / (shape->dims[dim] / size->max);
        if (value > 0 && value <= size->max && value % size->multiple_of == 0)
            trial->sizes[size->index] = value;
    }
}

static const char *dims_text(Arena *arena, const int64_t *dims, int count) {
    Text text = {.arena = arena};
    text_int_list(&text, dims, (size_t)count);
    return text.at;
}

static bool check_fits(const Trial *trial, const Tensor *tensor, const sg_stored *stored,
                       Diag *diag) {
    const sg_operand *value = &trial_whole(trial, tensor)->value;
    if (stored->dim_count != value->dim_count ||
        memcmp(stored->shape, value->shape, (size_t)value->dim_count * sizeof *value->shape) != 0)
        return fail(diag, tensor->source, TAG_SHAPE, "`%s` is %s in the plan, but %s in %s",
                    stored->name, dims_text(diag->arena, value->shape, value->dim_count),
                    dims_text(diag->arena, stored->shape, stored->dim_count), stored->path);
    if (stored->dtype == SG_DTYPE_COUNT ||
        (sg_dtype_is_float(stored->dtype) && value->dtype != SG_F64))
        return fail(diag, tensor->source, TAG_SHAPE, "`%s` is %s in the plan, but %s in %s",
                    stored->name, sg_dtype_name(tensor->dtype), stored->dtype_name, stored->path);
    return true;
}

static void read_stored(const sg_operand *value, const sg_stored *stored) {
    sg_convert(value->data, value->dtype, stored->data, stored->dtype, (size_t)value->numel);
}

// For each tensor, one that it depends on and the file lacks; NULL where there is none.
static const Tensor **find_missing(const Trial *trial) {
    const Graph *graph = trial->plan->graph;
    const Tensor **missing = NEW_ARRAY(trial->arena, const Tensor *, graph->tensors.count);
    EACH (tensor, graph->tensors)
        if ((*tensor)->role != ROLE_COMPUTED && !trial_whole(trial, *tensor)->supplied)
            missing[(*tensor)->index] = *tensor;
    EACH (op, graph->ops) {
        const Rule *rule = (*op)->call->rule;
        const Tensor *lacked = NULL;
        for (int i = 0; i < rule->input_count && !lacked; i++)
            lacked = missing[(*op)->operands[i]->index];
        for (int i = 0; i < rule->result_count; i++)
            missing[(*op)->operands[rule->input_count + i]->index] = lacked;
    }
    return missing;
}

static bool check_expected(const Trial *trial, const sg_checkpoint *data, Diag *diag, bool *any) {
    const Tensor **missing = find_missing(trial);
    EACH (output, trial->plan->graph->outputs) {
        const sg_stored *stored = find_expected(data, output);
        const Tensor *lacked = missing[output->tensor->index];
        if (stored && lacked)
            return fail(diag, lacked->source, TAG_NAME,
                        "%s has the output `%s`, but not `%s`, which it depends on", stored->path,
                        output->name, lacked->name);
        if (stored && !check_fits(trial, output->tensor, stored, diag))
            return false;
        *any |= stored != NULL;
    }
    return true;
}

bool data_supply(Trial *trial, const sg_checkpoint *data, const char *path, Diag *diag) {
    Tensors tensors = trial->plan->graph->tensors;
    const sg_stored *stored;
    EACH (tensor, tensors)
        if ((stored = find_supplied(data, *tensor)))
            bind_sizes(trial, (*tensor)->shape, stored);
    trial_resize(trial);
    bool any = false;
    EACH (tensor, tensors) {
        if (!(stored = find_supplied(data, *tensor)))
            continue;
        if (!check_fits(trial, *tensor, stored, diag))
            return false;
        Whole *whole = trial_whole(trial, *tensor);
        read_stored(&whole->value, stored);
        whole->supplied = any = true;
    }
    return check_expected(trial, data, diag, &any) &&
           (any || fail(diag, NOWHERE, TAG_NAME,
                        "%s has none of the plan's inputs, parameters or outputs", path));
}

static bool output_agrees(const Whole *whole, const sg_stored *stored, Text *report) {
    Arena *scratch = arena_new();
    sg_operand expected = whole->value;
    expected.data = arena_alloc(scratch, operand_bytes(&expected), 1);
    read_stored(&expected, stored);
    Difference difference = {.tolerance = tolerance_of_type(whole, stored->dtype)};
    for (int64_t at = 0; at < expected.numel; at++)
        difference_add(&difference, &whole->value, at, &expected, at);
    arena_free(scratch);
    if (difference.count) {
        text_format(report, "`%s` differs from its value in %s, sharded or not\n", stored->name,
                    stored->path);
        difference_describe(report, &difference, &whole->value);
    }
    return !difference.count;
}

bool data_agrees(const Trial *trial, const sg_checkpoint *data, const char *path, Text *report) {
    const Graph *graph = trial->plan->graph;
    int64_t supplied = 0, needed = 0, expected = 0;
    EACH (output, graph->outputs) {
        const sg_stored *stored = find_expected(data, output);
        if (stored && !output_agrees(trial_whole(trial, output->tensor), stored, report))
            return false;
        expected += stored != NULL;
    }
    EACH (tensor, graph->tensors) {
        supplied += trial_whole(trial, *tensor)->supplied;
        needed += (*tensor)->role != ROLE_COMPUTED;
    }
    text_format(report, "%s: supplies %lld of %s, and agrees on %lld of %s\n", path,
                (long long)supplied, count_text(report->arena, needed, "tensor"),
                (long long)expected,
                count_text(report->arena, (int64_t)graph->outputs.count, "output"));
    return true;
}
