// Copies a rank's shard out of the mapped files.
#include "load.h"

#include "shardgen/convert.h"
#include "store.h"

#include <sys/mman.h>
#include <unistd.h>

// Seen as rows, the whole tensor has in each row `width` elements of one stored part, from `start`.
typedef struct ShardCopy {
    const sg_operand *shard;
    const sg_stored *part;
    sg_scale scale;
    int64_t row_length, start, width;
} ShardCopy;

static void copy_elements(const ShardCopy *copy, int64_t from, int64_t to, int64_t count) {
    sg_dtype to_type = copy->shard->dtype, from_type = copy->part->dtype;
    char *target = (char *)copy->shard->data + (size_t)to * sg_dtype_size(to_type);
    if (copy->scale.stored)
        sg_scale_convert(target, to_type, &copy->scale, from, count);
    else
        sg_convert(target, to_type,
                   (const char *)copy->part->data + (size_t)from * sg_dtype_size(from_type),
                   from_type, (size_t)count);
}

static bool copy_run(void *user, int64_t whole_offset, int64_t shard_offset, int64_t count) {
    const ShardCopy *copy = user;
    if (copy->width == copy->row_length) {
        copy_elements(copy, whole_offset, shard_offset, count);
        return true;
    }
    int64_t run_end = whole_offset + count;
    for (int64_t row = whole_offset / copy->row_length; row * copy->row_length < run_end; row++) {
        int64_t part_start = row * copy->row_length + copy->start;
        int64_t first = part_start > whole_offset ? part_start : whole_offset;
        int64_t end = part_start + copy->width < run_end ? part_start + copy->width : run_end;
        if (first < end)
            copy_elements(copy, row * copy->width + first - part_start,
                          shard_offset + first - whole_offset, end - first);
    }
    return true;
}

// The pages that were touched would otherwise count toward the process until the file is closed.
static void release_pages(const sg_checkpoint *checkpoint, const sg_stored *part) {
    size_t into_page = (uintptr_t)part->data % (size_t)sysconf(_SC_PAGESIZE);
    if (checkpoint->files->mapped)
        madvise((char *)part->data - into_page, into_page + part->size, MADV_DONTNEED);
}

// The match has been checked, so nothing here fails.
static void copy_shard(sg_matcher *matcher, const sg_match *match, const sg_operand *shard) {
    ShardCopy copy = {.shard = shard, .row_length = 1};
    for (int dim = match->fused_dim; dim < shard->dim_count; dim++)
        copy.row_length *= shard->global_shape[dim];
    for (int part = 0; part < match->count; part++) {
        copy.part = sg_match_part(match, part);
        copy.scale.stored = NULL;
        if (copy.part->dtype != shard->dtype &&
            sg_match_scale(matcher, copy.part, &copy.scale, NULL) && copy.scale.stored)
            sg_scale_resolve(matcher->checkpoint, &copy.scale, NULL);
        copy.start += copy.width;
        copy.width = 1;
        for (int dim = match->fused_dim; dim < shard->dim_count; dim++)
            copy.width *= copy.part->shape[dim];
        sg_each_run(shard, copy_run, &copy);
        release_pages(match->checkpoint, copy.part);
    }
}

// A stored tensor has the largest shape, in which elements lie elsewhere than in a smaller one.
sg_status sg_check_largest(const sg_view *view, int tensor, sg_error *error) {
    const sg_tensor *row = &view->plan->tensors[tensor];
    for (int dim = 0; view->sizes && dim < row->shape->dim_count; dim++) {
        const sg_formula *size = row->shape->varies[dim];
        if (size && sg_formula_value(size, view->sizes) != row->shape->dims[dim])
            return sg_error_set(error, SG_ERROR_USAGE, "load `%s` while %s is at its maximum",
                                row->name, size->text);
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
    const sg_stored *part = sg_match_part(&match, 0);
    if (needed && match.count == 1 && part->dtype == shard.dtype) {
        // Its strided copies are far quicker on short runs.
        sg_extract(view, tensor, part->data, part->size, data, bytes, NULL);
        release_pages(match.checkpoint, part);
    } else if (needed) {
        copy_shard(matcher, &match, &shard);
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

// A weight that stays quantised means nothing unless the plan has its scale too.
static bool check_parameter(sg_matcher *matcher, int tensor, sg_error *error) {
    sg_match match;
    if (!sg_match_tensor(matcher, tensor, &match, error))
        return false;
    for (int part = 0; part < match.count; part++) {
        sg_scale scale;
        if (!sg_match_scale(matcher, sg_match_part(&match, part), &scale, error))
            return false;
        if (scale.stored && scale.weight->dtype == matcher->plan->tensors[tensor].dtype)
            return FILE_ERROR(error,
                              "%s: `%s` would lose its scale `%s`; add that to the plan, or give "
                              "the weight a wider type and load with `convert`",
                              scale.weight->path, scale.weight->name, scale.stored->name);
    }
    return true;
}

sg_status sg_load_check(const sg_checkpoint *checkpoint, const sg_plan *plan,
                        const sg_load_options *options, sg_error *error) {
    sg_matcher matcher = sg_matcher_new(checkpoint, plan, options);
    bool matches = true;
    for (int tensor = 0; matches && tensor < plan->tensor_count; tensor++)
        matches = plan->tensors[tensor].role != SG_PARAM || sg_is_skipped(options, tensor) ||
                  check_parameter(&matcher, tensor, error);
    sg_matcher_free(&matcher);
    return matches ? SG_OK : SG_ERROR_FILE;
}
