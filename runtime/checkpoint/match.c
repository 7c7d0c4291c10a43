#include "match.h"

#include "store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool ends_in_segments(const char *name, const char *tail) {
    size_t length = strlen(name), tail_length = strlen(tail);
    const char *end = name + (length > tail_length ? length - tail_length : 0);
    return end > name && end[-1] == '.' && strcmp(end, tail) == 0;
}

// The usual cause is a prefix that one side has, such as `transformer.`.
static bool fail_missing(const sg_checkpoint *checkpoint, const char *name, sg_error *error) {
    for (size_t i = 0; i < checkpoint->count; i++) {
        const char *stored = checkpoint->tensors[i].name;
        if (ends_in_segments(name, stored) || ends_in_segments(stored, name))
            return FILE_ERROR(error,
                              "the checkpoint has no `%s`; if it is `%s`, say so under "
                              "`checkpoint` in the plan",
                              name, stored);
    }
    return FILE_ERROR(error, "the checkpoint has no `%s`; rename it in the plan, or `skip` it",
                      name);
}

// The plan's `checkpoint` names are for other people's files. In one that sg_save() wrote they may
// be another tensor's, as when two parameters started from the same values.
static sg_match names_of(const sg_checkpoint *checkpoint, const sg_plan *plan, int tensor) {
    const sg_tensor *row = &plan->tensors[tensor];
    sg_match match = {checkpoint, &row->name, 1, 0};
    bool has_own_name = !row->checkpoint || checkpoint->is_saved;
    bool found = has_own_name && sg_checkpoint_find(checkpoint, row->name);
    for (int i = 0; has_own_name && i < plan->alias_count && !found; i++) {
        const sg_alias *alias = &plan->aliases[i];
        found = alias->tensor == tensor && sg_checkpoint_find(checkpoint, alias->name);
        match.names = found ? &alias->name : match.names;
    }
    return found || !row->checkpoint
               ? match
               : (sg_match){checkpoint, row->checkpoint->names, row->checkpoint->count, 0};
}

sg_matcher sg_matcher_new(const sg_checkpoint *checkpoint, const sg_plan *plan,
                          const sg_load_options *options) {
    return (sg_matcher){checkpoint, plan, options && options->convert, NULL};
}

void sg_matcher_free(sg_matcher *matcher) {
    free(matcher->is_wanted);
}

static void want(sg_matcher *matcher, const char *name) {
    const sg_stored *stored =
        strstr(name, "scale") ? sg_checkpoint_find(matcher->checkpoint, name) : NULL;
    if (stored)
        matcher->is_wanted[stored - matcher->checkpoint->tensors] = true;
}

static bool note_wanted(sg_matcher *matcher) {
    const sg_plan *plan = matcher->plan;
    matcher->is_wanted = calloc(matcher->checkpoint->count, sizeof(bool));
    if (!matcher->is_wanted)
        return false;
    for (const sg_tensor *row = plan->tensors; row < plan->tensors + plan->tensor_count; row++) {
        if (!row->checkpoint || matcher->checkpoint->is_saved)
            want(matcher, row->name);
        for (int part = 0; row->checkpoint && part < row->checkpoint->count; part++)
            want(matcher, row->checkpoint->names[part]);
    }
    for (int i = 0; i < plan->alias_count; i++)
        want(matcher, plan->aliases[i].name);
    return true;
}

bool sg_match_scale(sg_matcher *matcher, const sg_stored *part, sg_scale *scale, sg_error *error) {
    *scale = sg_scale_find(matcher->checkpoint, part);
    if (scale->stored && !matcher->is_wanted && !note_wanted(matcher))
        return FILE_ERROR(error, "out of memory");
    if (scale->stored && matcher->is_wanted[scale->stored - matcher->checkpoint->tensors])
        scale->stored = NULL;
    return true;
}

static bool check_type(sg_matcher *matcher, const sg_stored *stored, const sg_tensor *row,
                       sg_error *error) {
    sg_scale scale;
    if (stored->dtype == row->dtype)
        return true;
    if (!sg_match_scale(matcher, stored, &scale, error))
        return false;
    // Scaled values would mostly be too small for eight bits.
    bool convertible =
        sg_dtype_is_complex(row->dtype)
            ? sg_dtype_is_complex(stored->dtype)
            : sg_dtype_is_float(row->dtype) &&
                  (scale.stored ? sg_dtype_size(row->dtype) > 1 : sg_dtype_is_float(stored->dtype));
    if (!convertible || !matcher->convert)
        return FILE_ERROR(error, "%s: `%s` is %s%s, but the plan's `%s` is %s%s", stored->path,
                          stored->name, stored->dtype_name, scale.stored ? " with a scale" : "",
                          row->name, sg_dtype_name(row->dtype),
                          !convertible   ? ""
                          : scale.stored ? "; load with `convert`"
                                         : "; change the plan's type, or load with `convert`");
    if (scale.stored)
        return sg_scale_resolve(matcher->checkpoint, &scale, error);
    bool lacks_scale = sg_dtype_size(stored->dtype) == 1 && matcher->checkpoint->has_scales &&
                       !sg_scale_find(matcher->checkpoint, stored).stored;
    return !lacks_scale ||
           FILE_ERROR(error, "%s: `%s` is %s and has no scale, though other weights have",
                      stored->path, stored->name, stored->dtype_name);
}

// `free_dim` may differ; it is -1 when none may.
static bool check_shape(const sg_stored *stored, const sg_tensor *row, int free_dim,
                        sg_error *error) {
    const sg_shape *shape = row->shape;
    bool same = stored->dim_count == shape->dim_count;
    for (int dim = 0; same && dim < shape->dim_count; dim++)
        same = dim == free_dim ? stored->shape[dim] <= shape->dims[dim]
                               : stored->shape[dim] == shape->dims[dim];
    return same || FILE_ERROR(error, "%s: `%s` is %s, which %s the plan's `%s` of %s", stored->path,
                              stored->name, sg_shape_text(stored->dim_count, stored->shape).text,
                              free_dim < 0 ? "is not" : "cannot be part of", row->name,
                              sg_shape_text(shape->dim_count, shape->dims).text);
}

// The dimension in which a part is smaller than the whole.
static int find_fused_dim(const sg_match *match, const sg_shape *whole) {
    for (int part = 0; part < match->count; part++) {
        const sg_stored *stored = sg_match_part(match, part);
        for (int dim = 0; stored && dim < whole->dim_count; dim++)
            if (stored->shape[dim] < whole->dims[dim])
                return dim;
    }
    return 0;
}

bool sg_match_tensor(sg_matcher *matcher, int tensor, sg_match *match, sg_error *error) {
    const sg_checkpoint *checkpoint = matcher->checkpoint;
    const sg_plan *plan = matcher->plan;
    const sg_tensor *row = &plan->tensors[tensor];
    *match = names_of(checkpoint, plan, tensor);
    match->fused_dim = find_fused_dim(match, row->shape);
    int fused = match->count > 1 ? match->fused_dim : -1;
    uint64_t joined = 0;
    for (int part = 0; part < match->count; part++) {
        const sg_stored *stored = sg_match_part(match, part);
        if (!stored)
            return fail_missing(checkpoint, match->names[part], error);
        if (!check_shape(stored, row, fused, error) || !check_type(matcher, stored, row, error))
            return false;
        joined += (uint64_t)stored->shape[match->fused_dim];
    }
    return fused < 0 || joined == (uint64_t)row->shape->dims[fused] ||
           FILE_ERROR(error,
                      "the parts of `%s` add up to %" PRIu64 " along dimension %d, not %" PRId64,
                      row->name, joined, fused, row->shape->dims[fused]);
}
