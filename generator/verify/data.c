#include "verify/data.h"

#include "base/units.h"
#include "shardgen/convert.h"
#include "verify/difference.h"
#include "verify/element.h"
#include "verify/unsharded.h"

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
    return tensor->role == SG_COMPUTED ? NULL : find_stored(data, tensor);
}

static const sg_stored *find_expected(const sg_checkpoint *data, const Output *output) {
    if (output->tensor->role != SG_COMPUTED)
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
        if ((*tensor)->role != SG_COMPUTED && !trial_whole(trial, *tensor)->supplied)
            missing[(*tensor)->index] = *tensor;
    EACH (op, graph->ops) {
        const Rule *rule = (*op)->call->rule;
        const Tensor *lacked = NULL;
        for (int i = 0; i < rule->input_count && !lacked; i++)
            lacked = missing[(*op)->operands[i]->index];
        for (int i = 0; i < rule->result_count; i++)
            missing[(*op)->results.at[i]->index] = lacked;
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
        whole->supplied = trial->has_data = any = true;
    }
    return check_expected(trial, data, diag, &any) &&
           (any || fail(diag, NOWHERE, TAG_NAME,
                        "%s has none of the plan's inputs, parameters or outputs", path));
}

// An element that the rounded run gives too is right, however far from the exact one: it may have
// overflowed, or be the index of a maximum that rounding made a tie.
static Difference compare_output(const Whole *whole, const Whole *again, const sg_stored *stored,
                                 double drift) {
    Arena *scratch = arena_new();
    sg_operand expected = whole->value;
    expected.data = arena_alloc(scratch, operand_bytes(&expected), 1);
    read_stored(&expected, stored);
    Difference difference = {.tolerance = tolerance_of_type(whole, stored->dtype, drift)};
    for (int64_t at = 0; at < expected.numel; at++) {
        bool as_rounded =
            again && tolerance_used((Tolerance){0, 0}, element_real(&again->value, at),
                                    element_real(&expected, at)) == 0;
        difference_add(&difference, as_rounded ? &again->value : &whole->value, at, &expected, at);
    }
    arena_free(scratch);
    return difference;
}

// A few elements may be far off, but not all of them as far.
static Difference compare_drifted(const Whole *whole, const Whole *again, const sg_stored *stored) {
    Drift drift = drift_of(whole, again);
    Difference usual = compare_output(whole, again, stored, drift.usual);
    return usual.squares > (double)usual.checked
               ? usual
               : compare_output(whole, again, stored, drift.largest);
}

// Appends the first output that differs to `report`, or else the one that is nearest to it to
// `worst`.
static bool outputs_agree(const Trial *trial, const sg_checkpoint *data, Text *report,
                          Text *worst) {
    Arena *scratch = arena_new();
    const Whole *runs[OWN_TYPES + 1] = {0}; // rounded ones, made as they are needed
    Difference difference = {0};
    double used = 0;
    EACH (output, trial->plan->graph->outputs) {
        const sg_stored *stored = find_expected(data, output);
        const Tensor *tensor = output->tensor;
        const Whole *whole = trial_whole(trial, tensor);
        if (!stored)
            continue;
        difference = compare_output(whole, NULL, stored, 0);
        if (difference.count) {
            // A result of another type than the plan's was computed in that type throughout.
            bool is_other = stored->dtype != tensor->dtype && sg_dtype_is_float(stored->dtype);
            sg_dtype dtype = is_other ? stored->dtype : OWN_TYPES;
            runs[dtype] = runs[dtype] ? runs[dtype] : unsharded_rounded(scratch, trial, dtype);
            difference = compare_drifted(whole, &runs[dtype][tensor->index], stored);
        }
        if (difference.count) {
            text_format(report, "`%s` differs from its value in %s, sharded or not\n", stored->name,
                        stored->path);
            difference_describe(report, &difference, &whole->value);
            break;
        }
        if (difference.worst > used) {
            used = difference.worst;
            worst->count = 0;
            text_format(worst, "  worst:   `%s` at ", stored->name);
            difference_describe_worst(worst, &difference, &whole->value);
        }
    }
    arena_free(scratch);
    return !difference.count;
}

bool data_agrees(const Trial *trial, const sg_checkpoint *data, const char *path, Text *report) {
    const Graph *graph = trial->plan->graph;
    int64_t supplied = 0, needed = 0, expected = 0;
    Text worst = {.arena = report->arena};
    if (!outputs_agree(trial, data, report, &worst))
        return false;
    EACH (output, graph->outputs)
        expected += find_expected(data, output) != NULL;
    EACH (tensor, graph->tensors) {
        supplied += trial_whole(trial, *tensor)->supplied;
        needed += (*tensor)->role != SG_COMPUTED;
    }
    text_format(report, "%s: supplies %lld of %s, and agrees on %lld of %s\n", path,
                (long long)supplied, count_text(report->arena, needed, "tensor"),
                (long long)expected,
                count_text(report->arena, (int64_t)graph->outputs.count, "output"));
    text_add(report, text_string(&worst));
    return true;
}
