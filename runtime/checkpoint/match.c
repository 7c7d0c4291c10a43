// A parameter is one stored tensor, or several that are joined, stacked, or both. For `w` of
// [2, 6, 4], from `e.*.gate` and `e.*.up`, each of [3, 4]:
//
//     w[0, 0:3] = e.0.gate    w[0, 3:6] = e.0.up    w[1, 0:3] = e.1.gate    w[1, 3:6] = e.1.up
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
sg_parts sg_parts_of(const sg_matcher *matcher, int tensor) {
    const sg_checkpoint *checkpoint = matcher->checkpoint;
    const sg_plan *plan = matcher->plan;
    const sg_tensor *row = &plan->tensors[tensor];
    const char *const *name = &row->name;
    bool has_own_name = !row->checkpoint || checkpoint->is_saved;
    bool found = has_own_name && sg_checkpoint_find(checkpoint, row->name);
    for (int i = 0; has_own_name && i < plan->alias_count && !found; i++) {
        const sg_alias *alias = &plan->aliases[i];
        found = alias->tensor == tensor && sg_checkpoint_find(checkpoint, alias->name);
        name = found ? &alias->name : name;
    }
    return found || !row->checkpoint
               ? (sg_parts){checkpoint, row->shape, {name, 1}, .is_literal = true, .count = 1}
               : sg_parts_new(checkpoint, row->shape, *row->checkpoint);
}

sg_matcher sg_matcher_new(const sg_checkpoint *checkpoint, const sg_plan *plan,
                          const sg_load_options *options) {
    return (sg_matcher){checkpoint, plan, .convert = options && options->convert};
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
        if (row->role != SG_COMPUTED && (!row->checkpoint || matcher->checkpoint->is_saved))
            want(matcher, row->name);
        sg_parts parts = row->checkpoint
                             ? sg_parts_new(matcher->checkpoint, row->shape, *row->checkpoint)
                             : (sg_parts){0};
        const sg_stored *stored;
        for (int64_t i = 0; i < parts.count && (stored = sg_part_at(&parts, i).stored); i++)
            want(matcher, stored->name);
    }
    for (int i = 0; i < plan->alias_count; i++)
        if (plan->tensors[plan->aliases[i].tensor].role != SG_COMPUTED)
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

static bool is_integer(sg_dtype dtype) {
    return dtype != SG_DTYPE_COUNT && !sg_dtype_is_float(dtype) && !sg_dtype_is_complex(dtype);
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
    if (!scale.stored && is_integer(stored->dtype) && matcher->converts_integers &&
        !sg_dtype_is_complex(row->dtype))
        return true;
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

// In each dimension but the fused one, a part has the size of the whole, or 1 where they are
// stacked.
static bool fits(const sg_match *match, const int64_t *shape) {
    const sg_shape *whole = match->parts.whole;
    bool is_stacked = match->joined < match->parts.count;
    for (int dim = 0; dim < whole->dim_count; dim++) {
        int64_t size = is_stacked && dim == 0 ? 1 : whole->dims[dim];
        if (match->joined > 1 && dim == match->fused_dim ? shape[dim] > size : shape[dim] != size)
            return false;
    }
    return true;
}

static bool check_shape(const sg_match *match, sg_stored_part part, const sg_tensor *row,
                        sg_error *error) {
    const sg_stored *stored = part.stored;
    int last = row->shape->dim_count - 1;
    bool has_room = stored->dim_count <= row->shape->dim_count;
    if (has_room && fits(match, part.shape))
        return true;
    bool is_turned = has_room && stored->dim_count >= 2;
    if (is_turned) {
        int64_t columns = part.shape[last];
        part.shape[last] = part.shape[last - 1];
        part.shape[last - 1] = columns;
        is_turned = fits(match, part.shape) ||
                    (match->joined > 1 && (part.shape[last] == row->shape->dims[last] ||
                                           columns == row->shape->dims[last - 1]));
    }
    return FILE_ERROR(
        error, "%s: `%s` is %s, which %s the plan's `%s` of %s%s", stored->path, stored->name,
        sg_shape_text(stored->dim_count, stored->shape).text,
        match->parts.count == 1 ? "is not" : "cannot be part of", row->name,
        sg_shape_text(row->shape->dim_count, row->shape->dims).text,
        !is_turned ? ""
        : part.is_transposed
            ? "; it may fit without `transpose`"
            : "; if it is stored transposed, write transpose(NAME) under `checkpoint`");
}

// Parts of fewer dimensions than the whole are stacked. The fused dimension is the first other one
// in which a part is smaller than the whole.
static sg_match arrange(sg_parts parts) {
    const sg_shape *whole = parts.whole;
    const sg_stored *first = sg_part_at(&parts, 0).stored;
    bool is_stacked = first && first->dim_count < whole->dim_count && whole->dims[0] > 1 &&
                      parts.count % whole->dims[0] == 0;
    sg_match match = {parts, is_stacked ? parts.count / whole->dims[0] : parts.count, 0};
    for (int64_t i = 0; i < match.joined; i++) {
        sg_stored_part part = sg_part_at(&parts, i);
        if (!part.stored)
            break;
        for (match.fused_dim = is_stacked; match.fused_dim < whole->dim_count; match.fused_dim++)
            if (part.shape[match.fused_dim] < whole->dims[match.fused_dim])
                return match;
    }
    match.fused_dim = is_stacked && whole->dim_count > 1;
    return match;
}

bool sg_match_tensor(sg_matcher *matcher, int tensor, sg_match *match, sg_error *error) {
    const sg_tensor *row = &matcher->plan->tensors[tensor];
    *match = arrange(sg_parts_of(matcher, tensor));
    const sg_parts *parts = &match->parts;
    bool is_stacked = match->joined < parts->count;
    int fused = match->fused_dim;
    int64_t wanted = !row->shape->dim_count || (is_stacked && !fused) ? 1 : row->shape->dims[fused];
    uint64_t joined = 0;
    for (int64_t i = 0; i < parts->count; i++) {
        sg_stored_part part = sg_part_at(parts, i);
        if (!part.stored)
            return fail_missing(matcher->checkpoint, part.name, error);
        if (!check_shape(match, part, row, error) || !check_type(matcher, part.stored, row, error))
            return false;
        joined = (i % match->joined ? joined : 0) +
                 (row->shape->dim_count ? (uint64_t)part.shape[fused] : 1);
        if ((i + 1) % match->joined == 0 && joined != (uint64_t)wanted)
            return FILE_ERROR(
                error, "the parts of `%s` add up to %" PRIu64 " along dimension %d, not %" PRId64,
                row->name, joined, fused, wanted);
    }
    bool is_numbered = !parts->is_literal && strchr(parts->names.names[0], '*');
    const sg_stored *further = is_numbered ? sg_part_at(parts, parts->count).stored : NULL;
    return !further || FILE_ERROR(error, "%s has `%s`, but the plan's `%s` is only %s",
                                  further->path, further->name, row->name,
                                  sg_shape_text(row->shape->dim_count, row->shape->dims).text);
}

// A weight that stays quantised means nothing unless the plan has its scale too.
bool sg_match_parameter(sg_matcher *matcher, int tensor, sg_match *match, sg_error *error) {
    if (!sg_match_tensor(matcher, tensor, match, error))
        return false;
    for (int64_t i = 0; i < match->parts.count; i++) {
        sg_scale scale;
        if (!sg_match_scale(matcher, sg_part_at(&match->parts, i).stored, &scale, error))
            return false;
        if (scale.stored && scale.weight->dtype == matcher->plan->tensors[tensor].dtype)
            return FILE_ERROR(error,
                              "%s: `%s` would lose its scale `%s`; add that to the plan, or give "
                              "the weight a wider type and load with `convert`",
                              scale.weight->path, scale.weight->name, scale.stored->name);
    }
    return true;
}
