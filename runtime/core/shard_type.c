#include "shard_type.h"

#include "numbers.h"
#include "partial.h"
#include "placement.h"

void sg_shard_init(sg_operand *shard, const sg_view *view, const sg_shape *shape,
                   const sg_placement *layout, sg_dtype dtype) {
    *shard = (sg_operand){.dtype = dtype,
                          .dim_count = shape->dim_count,
                          .numel = sg_is_held(&view->plan->mesh, layout, view->coords),
                          .mesh = &view->plan->mesh,
                          .layout = layout,
                          .coords = view->coords};
    for (int dim = 0; dim < shape->dim_count; dim++) {
        sg_indices held;
        shard->global_shape[dim] = sg_bound_dim(shape, dim, view->sizes);
        sg_operand_indices(shard, dim, &held);
        shard->shape[dim] = held.count;
        shard->numel *= held.count;
    }
}

void sg_shard_type_init(ShardType *type, const sg_view *view, const sg_shape *shape,
                        const sg_placement *layout, sg_dtype dtype) {
    bool is_held = sg_is_held(&view->plan->mesh, layout, view->coords);
    *type = (ShardType){.shape = shape, .capacity = is_held ? sg_dtype_size(dtype) : 0};
    sg_shard_init(&type->shard, view, shape, layout, dtype);
    type->first_summand = sg_is_first_summand(&type->shard);
    for (int dim = 0; dim < shape->dim_count; dim++) {
        // A smaller size can give this rank more, even when it is not strided: 4 over 4 gives the
        // last rank 1, and 5 gives it none.
        int64_t most = shape->varies[dim] || (!dim && sg_expert_axes(&view->plan->mesh, layout))
                           ? sg_dim_capacity(&view->plan->mesh, layout, dim, shape->dims[dim],
                                             shape->varies[dim])
                           : type->shard.shape[dim];
        type->capacity = size_product(type->capacity, (size_t)most);
        type->varies |= shape->varies[dim] != NULL;
    }
}
