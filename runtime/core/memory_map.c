#include "memory_map.h"

#include "move_spec.h"
#include "numbers.h"

static size_t largest_shard(const sg_plan *plan, const sg_tensor *tensor,
                            const sg_placement *layout) {
    size_t bytes = sg_dtype_size(tensor->dtype);
    for (int dim = 0; dim < tensor->shape->dim_count; dim++)
        bytes = size_product(bytes, (size_t)sg_dim_capacity(&plan->mesh, layout, dim,
                                                            tensor->shape->dims[dim],
                                                            tensor->shape->varies[dim]));
    return bytes;
}

static bool size_scratch(const sg_plan *plan, const Shared *buffers, size_t *scratch, Pool *pool) {
    Shared known;
    if (!sg_shared_init(&known, pool, (size_t)plan->step_count))
        return false;
    const int *operands = plan->operands;
    for (int i = 0; i < plan->step_count; operands += sg_step_operand_count(&plan->steps[i++])) {
        const sg_collective *move = plan->steps[i].move;
        if (!move)
            continue;
        const sg_tensor *tensor = &plan->tensors[sg_buffer_tensor(plan, operands[0])];
        const sg_placement *from = sg_buffer_layout(plan, operands[0]);
        const sg_placement *to = sg_buffer_layout(plan, operands[1]);
        void **source = sg_shared_at(buffers, tensor->shape, from, sg_dtype_name(tensor->dtype));
        size_t **alike = (size_t **)sg_shared_at(&known, move, source, to);
        scratch[i] = *alike ? **alike : sg_move_scratch(&plan->mesh, move, tensor, from, to);
        *alike = &scratch[i];
    }
    sg_join_scratch(plan, scratch);
    return true;
}

size_t *sg_largest_sizes(const sg_plan *plan, Pool *pool) {
    size_t *sizes = TAKE(pool, size_t, buffer_count(plan) + plan->step_count);
    Shared known;
    if (!sizes || !sg_shared_init(&known, pool, (size_t)buffer_count(plan)))
        return NULL;
    for (int i = 0; i < buffer_count(plan); i++) {
        const sg_tensor *tensor = &plan->tensors[sg_buffer_tensor(plan, i)];
        const sg_placement *layout = sg_buffer_layout(plan, i);
        size_t **alike =
            (size_t **)sg_shared_at(&known, tensor->shape, layout, sg_dtype_name(tensor->dtype));
        sizes[i] = *alike ? **alike : largest_shard(plan, tensor, layout);
        *alike = &sizes[i];
    }
    if (!size_scratch(plan, &known, sizes + buffer_count(plan), pool))
        return NULL;
    for (int i = 0; i < plan->stacked_count; i++)
        sizes[plan->stacked[i]] = size_product(sizes[plan->stacked[i]], (size_t)plan->microbatches);
    return sizes;
}

// Lifetimes are listed as the steps first touch them, so that the packing does not depend on how
// the buffers are numbered.
typedef struct Tracer {
    MemoryMap *map;
    const sg_plan *plan;
    const size_t *sizes;
    Lifetime *lives;
    int count;
} Tracer;

static void touch(Tracer *tracer, int entry, int first, int last) {
    int owner = tracer->map->owners[entry];
    Lifetime **life = &tracer->map->lives[owner];
    if (!tracer->sizes[owner] || is_stored(tracer->plan, owner))
        return;
    if (!*life) {
        *life = &tracer->lives[tracer->count++];
        **life = (Lifetime){.bytes = tracer->sizes[owner], .first = first};
    }
    (*life)->first = first < (*life)->first ? first : (*life)->first;
    (*life)->last = last > (*life)->last ? last : (*life)->last;
}

// What one micro-batch leaves for the next is in use throughout: a running sum, a stacked buffer,
// and what the first makes for all of them.
static bool keep_carried(Tracer *tracer, Pool *pool) {
    const sg_plan *plan = tracer->plan;
    bool *is_made_first = TAKE(pool, bool, buffer_count(plan));
    const int *operand = plan->operands;
    for (const sg_step *step = plan->steps; is_made_first && step < plan->steps + plan->step_count;
         step++)
        for (int k = 0; k < sg_step_operand_count(step); k++, operand++) {
            bool is_result = k >= sg_step_input_count(step);
            if (is_result ? step->op && step->op->kind == SG_ACCUMULATE
                          : is_made_first[*operand] && step->cadence != SG_FIRST)
                touch(tracer, *operand, 0, plan->step_count);
            is_made_first[*operand] |= is_result && step->cadence == SG_FIRST;
        }
    for (int i = 0; i < plan->stacked_count; i++)
        touch(tracer, plan->stacked[i], 0, plan->step_count);
    return is_made_first != NULL;
}

bool sg_map_memory(MemoryMap *map, const sg_plan *plan, const size_t *sizes, Pool *pool) {
    int count = buffer_count(plan) + plan->step_count;
    *map = (MemoryMap){TAKE(pool, int, count), TAKE(pool, Lifetime *, count), 0};
    Tracer tracer = {map, plan, sizes, TAKE(pool, Lifetime, count), 0};
    if (!map->owners || !map->lives || !tracer.lives)
        return false;
    for (int i = 0; i < count; i++)
        map->owners[i] = i;
    for (int i = 0; i < plan->overlay_count; i++)
        map->owners[plan->overlays[i].buffer] = plan->overlays[i].owner;
    for (int i = 0; i < plan->update_count; i++)
        map->owners[plan->updates[i].buffer] = plan->updates[i].state;

    const int *operand = plan->operands;
    for (int i = 0; i < plan->step_count; i++) {
        int last = i + plan->steps[i].lag;
        for (int k = 0; k < sg_step_operand_count(&plan->steps[i]); k++)
            touch(&tracer, *operand++, i, last);
        touch(&tracer, buffer_count(plan) + i, i, last);
    }
    for (int i = 0; i < plan->output_count; i++)
        touch(&tracer, plan->outputs[i], plan->step_count, plan->step_count);
    return (plan->microbatches <= 1 || keep_carried(&tracer, pool)) &&
           sg_arena_pack(tracer.lives, tracer.count, plan->step_count + 1, pool, &map->arena_bytes);
}
