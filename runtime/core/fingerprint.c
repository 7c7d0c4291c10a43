// A digest of everything on which ranks must agree.
#include "context_state.h"
#include "numbers.h"

#include <string.h>

static uint64_t hash_ints(uint64_t hash, const int *values, int count) {
    for (int i = 0; values && i < count; i++)
        hash = hash_word(hash, (uint64_t)values[i]);
    return hash;
}

static uint64_t hash_longs(uint64_t hash, const int64_t *values, int count) {
    for (int i = 0; values && i < count; i++)
        hash = hash_word(hash, (uint64_t)values[i]);
    return hash;
}

uint64_t sg_shard_type_hash(const ShardType *type) {
    uint64_t hash = hash_longs(type->shard.dtype, type->shape->dims, type->shape->dim_count);
    for (int dim = 0; dim < type->shape->dim_count; dim++)
        hash = hash_text(hash, type->shape->varies[dim] ? type->shape->varies[dim]->text : NULL);
    for (int axis = 0; axis < type->shard.mesh->axis_count; axis++) {
        const sg_placement *at = &type->shard.layout[axis];
        int64_t fields[] = {at->pieces, at->block, at->copies, at->dim, at->reduction, at->zigzag};
        hash = hash_longs(hash, fields, 6);
        const sg_halo *halo = at->halo ? at->halo : &(sg_halo){0};
        int64_t shift[] = {at->turn,      halo->first, halo->last,  halo->stride,
                           halo->divisor, halo->extra, halo->edges, halo->adds};
        hash = hash_longs(hash, shift, at->turn || at->halo ? 8 : 0);
        hash = hash_word(hash, (uint64_t)at->capacity << 8 | at->routing);
        hash = hash_longs(hash, at->ends, type->shard.mesh->sizes[axis]);
        for (int64_t i = 0; at->parts && i < at->pieces; i++)
            hash = hash_longs(hash, (int64_t[]){at->parts[i].size, at->parts[i].copies}, 2);
        for (const int *holder = at->holders; holder && *holder >= 0; holder++)
            hash = hash_word(hash, (uint64_t)*holder);
    }
    return hash;
}

static uint64_t hash_op(uint64_t hash, const sg_op *op) {
    hash = hash_text(hash, op->name);
    for (const sg_arg *arg = op->args; op->arg_count && arg < op->args + op->arg_count; arg++) {
        uint64_t real;
        memcpy(&real, &arg->real, sizeof real);
        hash = hash_word(hash_word(hash, (uint64_t)arg->integer), real);
        hash = hash_longs(hash_text(hash, arg->string), arg->integers, arg->count);
        for (int i = 0; arg->varies && i < (arg->kind == SG_ARG_INTS ? arg->count : 1); i++)
            hash = hash_text(hash, arg->varies[i] ? arg->varies[i]->text : NULL);
    }
    return hash;
}

static uint64_t hash_step(uint64_t hash, const sg_step *step) {
    if (step->op)
        return hash_op(hash, step->op);
    hash = hash_ints(hash_word(hash, step->move->kind), step->move->group.ways, SG_MAX_AXES);
    return hash_ints(hash, step->move->group.stride, SG_MAX_AXES);
}

uint64_t sg_fingerprint(const sg_context *context) {
    const sg_plan *plan = context->plan;
    uint64_t hash = hash_word(context->options.seed, (uint64_t)context->options.overlap);
    hash = hash_word(hash_word(hash, context->options.no_handshake), (uint64_t)plan->microbatches);
    hash = hash_word(hash, scratch_limit(&context->comm));
    hash = hash_ints(hash, plan->mesh.sizes, plan->mesh.axis_count);
    hash = hash_ints(hash, plan->mesh.ranks, sg_mesh_size(&plan->mesh));
    for (int i = 0; i < buffer_count(plan); i++)
        hash =
            hash_word(hash, context->buffers[i].type->hash ^ (uint64_t)context->buffers[i].memory);
    for (int i = 0; i < plan->size_count; i++)
        hash = hash_word(hash, plan->sizes[i].per);
    for (int i = 0; i < plan->turn_count; i++)
        hash = hash_word(hash, (uint64_t)plan->turns[i].program << 32 |
                                   (uint64_t)plan->turns[i].microbatch);
    for (int i = 0; i < plan->step_count; i++) {
        const sg_step *step = &plan->steps[i];
        const Action *action = &context->actions[i];
        hash = hash_ints(hash_step(hash, step), action->operands, sg_step_operand_count(step));
        hash = hash_ints(hash_word(hash, action->seed),
                         (int[]){step->lag, (int)step->cadence, step->joins}, 3);
    }
    return hash;
}
