// A shape, layout and element type, as one rank holds them. Alike buffers share one.
#pragma once

#include "shardgen/query.h"

typedef struct ShardType {
    sg_operand shard; // at the sizes bound; without data
    const sg_shape *shape;
    bool varies, first_summand;
    size_t capacity; // in bytes, whatever sizes are bound
    uint64_t hash;
    struct ShardType *next_varying;
} ShardType;

void sg_shard_init(sg_operand *shard, const sg_view *view, const sg_shape *shape,
                   const sg_placement *layout, sg_dtype dtype);
void sg_shard_type_init(ShardType *type, const sg_view *view, const sg_shape *shape,
                        const sg_placement *layout, sg_dtype dtype);

static inline size_t shard_bytes(const sg_operand *shard) {
    return (size_t)shard->numel * sg_dtype_size(shard->dtype);
}

static inline bool is_tensor(const sg_plan *plan, int tensor) {
    return tensor >= 0 && tensor < plan->tensor_count;
}

#define NO_SUCH_TENSOR "plan `%s` has no tensor %d"
#define SHORT_BUFFER "`%s` needs %zu bytes on rank %d, but its buffer has %zu"
