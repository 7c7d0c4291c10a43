#include "load.h"

#include "copy.h"
#include "placement.h"
#include "store.h"

// A stored tensor has the largest shape, in which elements lie elsewhere than in a smaller one.
sg_status sg_check_largest(const sg_view *view, int tensor, sg_error *error) {
    const sg_tensor *row = &view->plan->tensors[tensor];
    for (int dim = 0; view->sizes && dim < row->shape->dim_count; dim++) {
        if (sg_bound_dim(row->shape, dim, view->sizes) != row->shape->dims[dim])
            return sg_error_set(error, SG_ERROR_USAGE, "load `%s` while %s is at its maximum",
                                row->name, row->shape->varies[dim]->text);
    }
    return SG_OK;
}

sg_status sg_load_shard(sg_matcher *matcher, const sg_view *view, int tensor, void *data,
                        size_t bytes, sg_error *error) {
    const sg_plan *plan = view->plan;
    if (tensor < 0 || tensor >= plan->tensor_count)
        return sg_error_set(error, SG_ERROR_USAGE, "the plan has no tensor number %d", tensor);
    sg_match match;
    if (!sg_match_tensor(matcher, tensor, &match, error))
        return SG_ERROR_FILE;
    if (sg_check_largest(view, tensor, error))
        return SG_ERROR_USAGE;
    size_t needed = sg_local_bytes(view, tensor);
    if (needed && (!data || bytes < needed))
        return sg_error_set(error, SG_ERROR_BUFFER, "`%s` needs a buffer of %zu bytes, not %zu",
                            plan->tensors[tensor].name, needed, data ? bytes : 0);
    sg_operand shard = sg_shard(view, tensor);
    shard.data = data;
    sg_stored_part part = sg_part_at(&match.parts, 0);
    if (needed && match.parts.count == 1 && !part.is_transposed &&
        part.stored->dtype == shard.dtype) {
        // Its strided copies are far quicker on short runs.
        sg_extract(view, tensor, part.stored->data, part.stored->size, data, bytes, NULL);
        sg_release_pages(matcher->checkpoint, part.stored);
    } else if (needed) {
        sg_copy_match(matcher, &match, &shard);
        sg_make_partial(&shard);
    }
    return SG_OK;
}

sg_status sg_load_tensor(const sg_checkpoint *checkpoint, const sg_view *view, int tensor,
                         void *data, size_t bytes, const sg_load_options *options,
                         sg_error *error) {
    sg_matcher matcher = sg_matcher_new(checkpoint, view->plan, options);
    sg_status status = sg_load_shard(&matcher, view, tensor, data, bytes, error);
    sg_matcher_free(&matcher);
    return status;
}

bool sg_is_skipped(const sg_load_options *options, int tensor) {
    for (size_t i = 0; options && i < options->skip_count; i++)
        if (options->skip[i] == tensor)
            return true;
    return false;
}

sg_status sg_load_check(const sg_checkpoint *checkpoint, const sg_plan *plan,
                        const sg_load_options *options, sg_error *error) {
    sg_matcher matcher = sg_matcher_new(checkpoint, plan, options);
    bool matches = true;
    for (int tensor = 0; matches && tensor < plan->tensor_count; tensor++)
        matches = plan->tensors[tensor].role != SG_PARAM || sg_is_skipped(options, tensor) ||
                  sg_match_parameter(&matcher, tensor, &(sg_match){0}, error);
    sg_matcher_free(&matcher);
    return matches ? SG_OK : SG_ERROR_FILE;
}
