// Copies between a whole tensor and one rank's shard of it.
#include "host.h"
#include "partial.h"
#include "region.h"
#include "shard_type.h"

static const sg_placement replicated[SG_MAX_AXES];

static sg_operand whole_of(const sg_operand *shard) {
    sg_operand whole = *shard;
    whole.layout = replicated;
    whole.numel = 1;
    for (int dim = 0; dim < shard->dim_count; dim++)
        whole.numel *= whole.shape[dim] = shard->global_shape[dim];
    return whole;
}

static void copy_common(const sg_operand *from, const void *source, const sg_operand *to,
                        void *target) {
    Holding old, new;
    Region region;
    sg_holding_init(&old, from, from->coords);
    sg_holding_init(&new, to, to->coords);
    sg_region_init(&region, &old, &new);
    Copier copier = {&sg_host_device, .target = target, .source = source};
    sg_region_each_patch(&region, (sg_range){0, region.numel}, DIRECT, sg_dtype_size(from->dtype),
                         sg_copy_patch, &copier);
}

static sg_status check_buffers(const sg_view *view, int tensor, size_t whole_bytes,
                               size_t part_bytes, sg_error *error) {
    if (!is_tensor(view->plan, tensor))
        return sg_error_set(error, SG_ERROR_USAGE, NO_SUCH_TENSOR, view->plan->name, tensor);
    const char *name = view->plan->tensors[tensor].name;
    sg_operand shard = sg_shard(view, tensor), whole = whole_of(&shard);
    if (whole_bytes != shard_bytes(&whole))
        return sg_error_set(error, SG_ERROR_BUFFER, "the whole of `%s` has %zu bytes, not %zu",
                            name, shard_bytes(&whole), whole_bytes);
    if (part_bytes < shard_bytes(&shard))
        return sg_error_set(error, SG_ERROR_BUFFER, SHORT_BUFFER, name, shard_bytes(&shard),
                            view->rank, part_bytes);
    return SG_OK;
}

sg_status sg_extract(const sg_view *view, int tensor, const void *whole, size_t whole_bytes,
                     void *shard, size_t shard_bytes, sg_error *error) {
    sg_status status = check_buffers(view, tensor, whole_bytes, shard_bytes, error);
    if (status)
        return status;
    sg_operand to = sg_shard(view, tensor), from = whole_of(&to);
    to.data = shard;
    copy_common(&from, whole, &to, shard);
    sg_make_partial(&to);
    return SG_OK;
}

sg_status sg_insert(const sg_view *view, int tensor, const void *shard, size_t shard_bytes,
                    void *whole, size_t whole_bytes, sg_error *error) {
    sg_status status = check_buffers(view, tensor, whole_bytes, shard_bytes, error);
    if (status)
        return status;
    sg_operand from = sg_shard(view, tensor), to = whole_of(&from);
    if (sg_pending_reduction(&from))
        return sg_error_set(error, SG_ERROR_USAGE, "`%s` is partial, so no rank has its values",
                            view->plan->tensors[tensor].name);
    copy_common(&from, shard, &to, whole);
    return SG_OK;
}

typedef struct RunVisit {
    const sg_operand *shard;
    Holding holding;
    int last_dim;  // those after it are whole
    int64_t inner; // their elements
    int64_t shard_offset;
    sg_run_fn *visit;
    void *user;
} RunVisit;

static bool visit_runs(RunVisit *runs, int dim, int64_t outer) {
    outer *= runs->shard->global_shape[dim];
    for (int64_t local = 0; local < runs->shard->shape[dim];) {
        sg_range run = sg_indices_run(&runs->holding.dims[dim], local);
        local += run.end - run.start;
        for (int64_t index = run.start; dim < runs->last_dim && index < run.end; index++)
            if (!visit_runs(runs, dim + 1, outer + index))
                return false;
        if (dim < runs->last_dim)
            continue;
        int64_t count = (run.end - run.start) * runs->inner;
        if (!runs->visit(runs->user, (outer + run.start) * runs->inner, runs->shard_offset, count))
            return false;
        runs->shard_offset += count;
    }
    return true;
}

bool sg_each_run(const sg_operand *shard, sg_run_fn *visit, void *user) {
    if (!shard->numel)
        return true;
    RunVisit runs = {
        .shard = shard, .last_dim = shard->dim_count - 1, .inner = 1, .visit = visit, .user = user};
    while (runs.last_dim >= 0 && shard->shape[runs.last_dim] == shard->global_shape[runs.last_dim])
        runs.inner *= shard->shape[runs.last_dim--];
    if (runs.last_dim < 0)
        return visit(user, 0, 0, runs.inner);
    sg_holding_init(&runs.holding, shard, shard->coords);
    return visit_runs(&runs, 0, 0);
}

static void clear(const sg_operand *shard, int64_t start, int64_t count) {
    size_t size = sg_dtype_size(shard->dtype);
    sg_host_device.fill(NULL, (char *)shard->data + (size_t)start * size, count, size,
                        sg_identity_bits(shard->dtype, sg_pending_reduction(shard)));
}

// Clears the indices of one dimension that do not pass the replica filter.
static void clear_filtered(const sg_operand *shard, const Holding *holding, int dim) {
    int64_t inner = 1, size = shard->shape[dim];
    for (int later = dim + 1; later < shard->dim_count; later++)
        inner *= shard->shape[later];
    for (int64_t gap = 0; gap < size;) {
        int64_t kept = gap;
        sg_range run = sg_holding_run(holding, dim, &kept);
        for (int64_t row = 0; kept > gap && row < shard->numel; row += size * inner)
            clear(shard, row + gap * inner, (kept - gap) * inner);
        gap = kept + run.end - run.start;
    }
}

void sg_make_partial(const sg_operand *shard) {
    if (!shard->numel)
        return;
    Contribution contribution = sg_contribution(replicated, shard);
    if (!contribution.keeps) {
        clear(shard, 0, shard->numel);
    } else if (contribution.to_filter) {
        Holding holding;
        sg_holding_init(&holding, shard, shard->coords);
        holding.filtered_axes = contribution.to_filter;
        holding.like = sg_first_coords;
        for (int dim = 0; dim < shard->dim_count; dim++)
            clear_filtered(shard, &holding, dim);
    }
}
