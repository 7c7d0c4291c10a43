#include "verify/data.h"

#include "base/units.h"
#include "shardgen/convert.h"
#include "verify/difference.h"
#include "verify/element.h"
#include "verify/parameters.h"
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

// A value that the file holds, for the plan to use or to meet.
typedef struct Given {
    const Tensor *tensor;
    const sg_stored *stored;
    bool is_stacked; // it has one for each micro-batch, along a leading dimension
} Given;

typedef VEC(Given) Expectations;

// A plan of one micro-batch takes an input with that dimension or without.
static Given given_as(const Trial *trial, const Tensor *tensor, const sg_stored *stored) {
    bool has_one = stored && tensor->role == SG_INPUT && trial->plan->graph->microbatches == 1 &&
                   stored->dim_count == tensor->shape->dim_count + 1 && stored->shape[0] == 1;
    return (Given){tensor, stored, has_one || trial_stacks(trial, tensor)};
}

// Outputs, and `NAME.next` for what is updated.
static Expectations find_expected(const Trial *trial, const sg_checkpoint *data) {
    Expectations all = {0};
    const sg_stored *stored;
    EACH (output, trial->plan->graph->outputs)
        if (output->tensor->role == SG_COMPUTED &&
            ((stored = sg_checkpoint_find(data, output->name)) ||
             (stored = find_stored(data, output->tensor))))
            PUSH(trial->arena, all, given_as(trial, output->tensor, stored));
    EACH (tensor, trial->plan->graph->tensors)
        for (size_t i = 0; (*tensor)->update && i <= (*tensor)->aliases.count; i++) {
            const char *name = arena_format(trial->arena, "%s.next",
                                            i ? (*tensor)->aliases.at[i - 1] : (*tensor)->name);
            if (!map_find_name(&trial->plan->graph->names, name) &&
                (stored = sg_checkpoint_find(data, name)))
                PUSH(trial->arena, all, (Given){(*tensor)->update, stored, false});
        }
    return all;
}

// Returns whether it has settled a size. A value that is not allowed is left for the check of
// shapes to report.
static bool solve_sizes(const RunSizes *sizes, Given given, int64_t *values) {
    const Shape *shape = given.tensor->shape;
    bool has_settled = false;
    for (int dim = 0, at = given.is_stacked; dim < shape->dim_count && at < given.stored->dim_count;
         dim++, at++) {
        const Formula *formula = shape->varies[dim];
        int i = formula ? sg_formula_solve(&formula->table, given.stored->shape[at], values) : -1;
        if (i < 0)
            continue;
        const RunSize *size = sizes->at[i];
        if (values[i] < size->min || values[i] > size->max || values[i] % size->multiple_of)
            values[i] = size->max;
        has_settled = true;
    }
    return has_settled;
}

static const char *dims_text(Arena *arena, const int64_t *dims, int count) {
    Text text = {.arena = arena};
    text_int_list(&text, dims, (size_t)count);
    return text.at;
}

static bool check_fits(const Trial *trial, Given given, Diag *diag) {
    const Tensor *tensor = given.tensor;
    const sg_stored *stored = given.stored;
    const sg_operand *value = &trial_whole(trial, tensor)->value;
    int64_t shape[SG_MAX_DIMS + 1] = {trial->plan->graph->microbatches};
    int leading = given.is_stacked, count = leading + value->dim_count;
    memcpy(shape + leading, value->shape, (size_t)value->dim_count * sizeof *shape);
    if (stored->dim_count != count ||
        memcmp(stored->shape, shape, (size_t)count * sizeof *shape) != 0)
        return fail(diag, tensor->source, TAG_SHAPE, "`%s` is %s in the plan%s, but %s in %s",
                    stored->name, dims_text(diag->arena, shape, count),
                    leading ? ", with its micro-batches" : "",
                    dims_text(diag->arena, stored->shape, stored->dim_count), stored->path);
    if (stored->dtype == SG_DTYPE_COUNT || (is_inexact(stored->dtype) && !holds_reals(value)) ||
        sg_dtype_is_complex(stored->dtype) != sg_dtype_is_complex(value->dtype))
        return fail(diag, tensor->source, TAG_SHAPE, "`%s` is %s in the plan, but %s in %s",
                    stored->name, sg_dtype_name(tensor->dtype), stored->dtype_name, stored->path);
    return true;
}

// Part `index` of it, counted in the value's size.
static void read_stored(const sg_operand *value, const sg_stored *stored, int index) {
    size_t count = (size_t)value->numel;
    sg_convert(value->data, value->dtype,
               (const char *)stored->data + (size_t)index * count * sg_dtype_size(stored->dtype),
               stored->dtype, count);
}

// For each tensor, one that it depends on and the file lacks; NULL where there is none.
static const Tensor **find_missing(const Trial *trial) {
    const Graph *graph = trial->plan->graph;
    const Tensor **missing = NEW_ARRAY(trial->arena, const Tensor *, graph->tensors.count);
    EACH (tensor, graph->tensors)
        if ((*tensor)->role != SG_COMPUTED &&
            !trial_whole(trial, (*tensor)->master_of ? (*tensor)->master_of : *tensor)->supplied)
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
    Expectations all = find_expected(trial, data);
    EACH (expected, all) {
        const Tensor *lacked = missing[expected->tensor->index];
        if (lacked)
            return fail(diag, lacked->source, TAG_NAME,
                        "%s has the output `%s`, but not `%s`, which it depends on",
                        expected->stored->path, expected->stored->name, lacked->name);
        if (!check_fits(trial, *expected, diag))
            return false;
    }
    *any |= all.count > 0;
    return true;
}

bool data_supply(Trial *trial, const sg_checkpoint *data, const char *path, Diag *diag) {
    Tensors tensors = trial->plan->graph->tensors;
    const sg_stored *stored;
    const RunSizes *sizes = &trial->plan->graph->run_sizes;
    EACH (size, *sizes)
        trial->sizes[(*size)->index] = -1;
    for (bool has_settled = sizes->count; has_settled;) {
        has_settled = false;
        EACH (tensor, tensors)
            if ((stored = find_supplied(data, *tensor)))
                has_settled |= solve_sizes(sizes, given_as(trial, *tensor, stored), trial->sizes);
    }
    EACH (size, *sizes)
        if (trial->sizes[(*size)->index] < 0)
            trial->sizes[(*size)->index] = (*size)->max;
    if (!run_sizes_derive(sizes, trial->sizes)) {
        fail(diag, NOWHERE, TAG_SHAPE, "the shapes in %s break the bounds of a size with `is`",
             path);
        return diag_note(diag, "a size that no shape shows is at its `max`; -D gives it a number");
    }
    trial_resize(trial);
    if (!parameters_supply(trial, data, diag))
        return false;
    bool any = false, is_first_step = !sg_checkpoint_find(data, "optimizer.step");
    EACH (entry, tensors) {
        const Tensor *tensor = *entry;
        if (tensor->role == SG_PARAM) {
            trial->has_data = any |= trial_whole(trial, tensor)->supplied;
            continue;
        }
        stored = find_supplied(data, tensor);
        if (stored && !check_fits(trial, given_as(trial, tensor, stored), diag))
            return false;
        EACH_MICROBATCH (each, trial) {
            Whole *whole = trial_whole(&each, tensor);
            if (stored)
                read_stored(&whole->value, stored,
                            trial_stacks(trial, tensor) ? each.microbatch : 0);
            // Before its first step, an optimizer's state is the zeros that the wholes start as.
            whole->supplied =
                stored || (is_first_step && tensor->of_optimizer && tensor->role == SG_STATE);
        }
        trial->has_data = any |= stored != NULL;
    }
    return check_expected(trial, data, diag, &any) &&
           (any || fail(diag, NOWHERE, TAG_NAME,
                        "%s has none of the plan's inputs, parameters or outputs", path));
}

// An element that the rounded run gives too is right, however far from the exact one: it may have
// overflowed, or be the index of a maximum that rounding made a tie.
static Difference compare_output(const Whole *whole, const Whole *again, const sg_stored *stored,
                                 int part, double drift) {
    Arena *scratch = arena_new();
    sg_operand expected = whole->value;
    expected.data = arena_alloc(scratch, operand_bytes(&expected), 1);
    read_stored(&expected, stored, part);
    Difference difference = {.tolerance = tolerance_of_type(whole, stored->dtype, drift)};
    for (int64_t at = 0; at < element_count(&expected); at++) {
        bool as_rounded =
            again && tolerance_used((Tolerance){0, 0}, element_real(&again->value, at),
                                    element_real(&expected, at)) == 0;
        difference_add(&difference, as_rounded ? &again->value : &whole->value, at, &expected, at);
    }
    arena_free(scratch);
    return difference;
}

// A few elements may be far off, but not all of them as far.
static Difference compare_drifted(const Whole *whole, const Whole *again, const sg_stored *stored,
                                  int part) {
    Drift drift = drift_of(whole, again);
    Difference usual = compare_output(whole, again, stored, part, drift.usual);
    return usual.squares > (double)usual.checked
               ? usual
               : compare_output(whole, again, stored, part, drift.largest);
}

// `runs` are the rounded ones by type, which are made as they are needed.
static Difference compare_expected(Arena *arena, const Trial *trial, Given expected, int part,
                                   const Trial **runs) {
    const Whole *whole = trial_whole(trial, expected.tensor);
    const sg_stored *stored = expected.stored;
    Difference difference = compare_output(whole, NULL, stored, part, 0);
    if (!difference.count)
        return difference;
    // A result of another type than the plan's was computed in that type throughout.
    bool is_other = stored->dtype != expected.tensor->dtype && is_inexact(stored->dtype);
    sg_dtype dtype = is_other ? stored->dtype : OWN_TYPES;
    runs[dtype] = runs[dtype] ? runs[dtype] : unsharded_rounded(arena, trial, dtype);
    Trial again = trial_at(runs[dtype], trial->microbatch);
    return compare_drifted(whole, trial_whole(&again, expected.tensor), stored, part);
}

// Appends the first output that differs to `report`, or else the one that is nearest to it to
// `worst`.
static bool outputs_agree(const Trial *trial, Expectations all, Text *report, Text *worst) {
    Arena *scratch = arena_new();
    const Trial *runs[OWN_TYPES + 1] = {0};
    Difference difference = {0};
    double used = 0;
    EACH (expected, all)
        EACH_MICROBATCH (each, trial) {
            const sg_stored *stored = expected->stored;
            bool has_parts = expected->is_stacked;
            if (difference.count ||
                (!has_parts && each.microbatch + 1 < trial->plan->graph->microbatches))
                continue;
            const sg_operand *value = &trial_whole(&each, expected->tensor)->value;
            difference =
                compare_expected(scratch, &each, *expected, has_parts ? each.microbatch : 0, runs);
            if (difference.count) {
                text_format(report, "`%s` differs from its value in %s, sharded or not\n",
                            stored->name, stored->path);
                difference_describe(report, &difference, value);
            } else if (difference.worst > used) {
                used = difference.worst;
                worst->count = 0;
                text_format(worst, "  worst:   `%s` at ", stored->name);
                difference_describe_worst(worst, &difference, value);
            }
        }
    arena_free(scratch);
    return !difference.count;
}

bool data_agrees(const Trial *trial, const sg_checkpoint *data, const char *path, Text *report) {
    const Graph *graph = trial->plan->graph;
    int64_t supplied = 0, needed = 0, results = (int64_t)graph->outputs.count, next_values = 0;
    Text worst = {.arena = report->arena};
    Expectations all = find_expected(trial, data);
    if (!outputs_agree(trial, all, report, &worst))
        return false;
    EACH (tensor, graph->tensors) {
        supplied += (*tensor)->role == SG_PARAM ? trial_whole(trial, *tensor)->supplied
                                                : find_supplied(data, *tensor) != NULL;
        needed += (*tensor)->role != SG_COMPUTED;
        next_values += (*tensor)->update != NULL;
    }
    text_format(
        report, "%s: supplies %lld of %s, and agrees on %zu of %s\n", path, (long long)supplied,
        count_text(report->arena, needed, "tensor"), all.count,
        count_text(report->arena, results + next_values, next_values ? "result" : "output"));
    text_add(report, text_string(&worst));
    return true;
}
