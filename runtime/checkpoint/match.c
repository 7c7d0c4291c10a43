#include "match.h"

#include "store.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct ShapeText {
    char text[SG_MAX_DIMS * 22 + 3];
} ShapeText;

static ShapeText shape_text(int dim_count, const int64_t *dims) {
    ShapeText shape = {"["};
    size_t length = 1;
    for (int dim = 0; dim < dim_count; dim++)
        length += (size_t)snprintf(shape.text + length, sizeof shape.text - length, "%s%" PRId64,
                                   dim ? ", " : "", dims[dim]);
    shape.text[length] = ']';
    return shape;
}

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

static sg_match names_of(const sg_checkpoint *checkpoint, const sg_plan *plan, int tensor) {
    const sg_tensor *row = &plan->tensors[tensor];
    if (row->checkpoint)
        return (sg_match){checkpoint, row->checkpoint->names, row->checkpoint->count, 0};
    sg_match match = {checkpoint, &row->name, 1, 0};
    bool found = sg_checkpoint_find(checkpoint, row->name);
    for (int i = 0; i < plan->alias_count && !found; i++) {
        const sg_alias *alias = &plan->aliases[i];
        found = alias->tensor == tensor && sg_checkpoint_find(checkpoint, alias->name);
        match.names = found ? &alias->name : match.names;
    }
    return match;
}

static bool check_type(const sg_stored *stored, const sg_tensor *row, bool convert,
                       sg_error *error) {
    bool convertible = sg_dtype_is_float(stored->dtype) && sg_dtype_is_float(row->dtype);
    if (stored->dtype == row->dtype || (convert && convertible))
        return true;
    return FILE_ERROR(error, "%s: `%s` is %s, but the plan's `%s` is %s%s", stored->path,
                      stored->name, stored->dtype_name, row->name, sg_dtype_name(row->dtype),
                      convertible ? "; change the plan's type, or load with `convert`" : "");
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
                              stored->name, shape_text(stored->dim_count, stored->shape).text,
                              free_dim < 0 ? "is not" : "cannot be part of", row->name,
                              shape_text(shape->dim_count, shape->dims).text);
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

bool sg_match_tensor(const sg_checkpoint *checkpoint, const sg_plan *plan, int tensor, bool convert,
                     sg_match *match, sg_error *error) {
    const sg_tensor *row = &plan->tensors[tensor];
    *match = names_of(checkpoint, plan, tensor);
    match->fused_dim = find_fused_dim(match, row->shape);
    int fused = match->count > 1 ? match->fused_dim : -1;
    uint64_t joined = 0;
    for (int part = 0; part < match->count; part++) {
        const sg_stored *stored = sg_match_part(match, part);
        if (!stored)
            return fail_missing(checkpoint, match->names[part], error);
        if (!check_shape(stored, row, fused, error) || !check_type(stored, row, convert, error))
            return false;
        joined += (uint64_t)stored->shape[match->fused_dim];
    }
    return fused < 0 || joined == (uint64_t)row->shape->dims[fused] ||
           FILE_ERROR(error,
                      "the parts of `%s` add up to %" PRIu64 " along dimension %d, not %" PRId64,
                      row->name, joined, fused, row->shape->dims[fused]);
}
