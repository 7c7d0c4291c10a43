#include "lower/lower.h"

typedef struct Lowering {
    Arena *arena;
    const Plan *from;
    Tables *to;
    Map shapes, layouts, ops, moves;
} Lowering;

static void add_names(Tables *tables, const Tensor *tensor) {
    bool is_named = !is_intermediate(tensor->name);
    EACH (alias, tensor->aliases)
        is_named |= !is_intermediate(*alias);
    Families *families = is_named ? &tables->named : &tables->intermediates;
    const Member *own = families_add(families, tensor->name, tensor->index);
    EACH (alias, tensor->aliases)
        if (!is_intermediate(*alias))
            families_add(families, *alias, tensor->index)->same_as = own;
}

static void number_tensors(const Lowering *lowering) {
    Tables *tables = lowering->to;
    Tensors tensors = lowering->from->graph->tensors;
    EACH (tensor, tensors)
        add_names(tables, *tensor);
    families_number(&tables->named);
    families_number(&tables->intermediates);
    tables->origins = NEW_ARRAY(lowering->arena, const Tensor *, tensors.count);
    EACH (member, tables->named.by_id)
        tables->origins[tables->plan.tensor_count++] = tensors.at[(*member)->item];
    EACH (member, tables->intermediates.by_id)
        tables->origins[tables->plan.tensor_count++] = tensors.at[(*member)->item];
}

static void lower_sizes(const Lowering *lowering) {
    const Graph *graph = lowering->from->graph;
    sg_size *sizes = NEW_ARRAY(lowering->arena, sg_size, graph->run_sizes.count);
    EACH (size, graph->run_sizes)
        sizes[(*size)->index] = (sg_size){(*size)->name, (*size)->max, (*size)->multiple_of};
    lowering->to->plan.sizes = graph->run_sizes.count ? sizes : NULL;
    lowering->to->plan.size_count = (int)graph->run_sizes.count;
}

static const sg_shape *lower_shape(Lowering *lowering, const Shape *shape) {
    void **slot = map_slot(lowering->arena, &lowering->shapes, &shape, sizeof shape);
    if (*slot)
        return *slot;
    sg_shape *lowered = *slot = NEW(lowering->arena, sg_shape);
    lowered->dim_count = shape->dim_count;
    for (int dim = 0; dim < shape->dim_count; dim++) {
        lowered->dims[dim] = shape->dims[dim];
        if (shape->varies[dim])
            lowered->varies[dim] = &lowering->to->plan.sizes[shape->varies[dim]->index];
    }
    return lowered;
}

static const sg_placement *lower_layout(Lowering *lowering, const Layout *layout) {
    int count = layout->mesh->axis_count ? layout->mesh->axis_count : 1;
    return map_intern(lowering->arena, &lowering->layouts, layout->at,
                      (size_t)count * sizeof *layout->at);
}

static const sg_checkpoint_names *lower_checkpoint(Arena *arena, const Tensor *tensor) {
    Strings names = tensor->checkpoint_names;
    if (!names.count)
        return NULL;
    sg_checkpoint_names lowered = {names.at, (int)names.count};
    return arena_copy(arena, &lowered, sizeof lowered);
}

static void lower_tensors(Lowering *lowering) {
    static const sg_role roles[] = {[SG_INPUT] = SG_INPUT,
                                    [SG_PARAM] = SG_PARAM,
                                    [SG_STATE] = SG_STATE,
                                    [SG_COMPUTED] = SG_COMPUTED};
    Tables *tables = lowering->to;
    VEC(sg_alias) aliases = {0};
    tables->tensors = NEW_ARRAY(lowering->arena, sg_tensor, tables->plan.tensor_count);
    for (int id = 0; id < tables->plan.tensor_count; id++) {
        const Tensor *tensor = tables->origins[id];
        const TensorValue *home = lowering->from->homes[tensor->index];
        tables->buffer_ids[home->index] = id;
        tables->tensors[id] = (sg_tensor){tensor->name,
                                          roles[tensor->role],
                                          tensor->dtype,
                                          lower_shape(lowering, tensor->shape),
                                          lower_layout(lowering, home->layout),
                                          lower_checkpoint(lowering->arena, tensor)};
        EACH (alias, tensor->aliases)
            PUSH(lowering->arena, aliases, (sg_alias){*alias, id});
    }
    tables->plan.tensors = tables->tensors;
    tables->plan.aliases = aliases.at;
    tables->plan.alias_count = (int)aliases.count;
}

static int tensor_id(const Lowering *lowering, const Tensor *tensor) {
    return lowering->to->buffer_ids[lowering->from->homes[tensor->index]->index];
}

static void lower_copies(Lowering *lowering) {
    Tables *tables = lowering->to;
    VEC(sg_copy) copies = {0};
    VEC(sg_update) updates = {0};
    EACH (entry, lowering->from->copies) {
        const TensorValue *copy = *entry;
        if (copy != lowering->from->homes[copy->tensor->index]) {
            tables->buffer_ids[copy->index] = tables->plan.tensor_count + (int)copies.count;
            sg_copy row = {tensor_id(lowering, copy->tensor), lower_layout(lowering, copy->layout)};
            PUSH(lowering->arena, copies, row);
        }
        if (copy->overwrites)
            PUSH(lowering->arena, updates,
                 (sg_update){tensor_id(lowering, copy->overwrites->tensor),
                             tables->buffer_ids[copy->index]});
    }
    tables->plan.copies = copies.at;
    tables->plan.copy_count = (int)copies.count;
    tables->plan.updates = updates.at;
    tables->plan.update_count = (int)updates.count;
}

static const sg_op *lower_op(Lowering *lowering, const Step *step) {
    const Call *call = step->op->call;
    sg_op op = {.name = call->op_name,
                .args = call->arg_count ? call->args : NULL,
                .arg_count = call->arg_count,
                .input_count = step->input_count,
                .output_count = step->output_count,
                .stage = step->stage,
                .stage_count = step->stage_count,
                .adjustments = step->adjustments};
    return map_intern(lowering->arena, &lowering->ops, &op, sizeof op);
}

static const sg_collective *lower_move(Lowering *lowering, const Move *move) {
    static const sg_move_kind kinds[] = {
        [SG_SLICE] = SG_SLICE,           [SG_FILL] = SG_FILL,
        [SG_ALL_GATHER] = SG_ALL_GATHER, [SG_REDUCE_SCATTER] = SG_REDUCE_SCATTER,
        [SG_ALL_REDUCE] = SG_ALL_REDUCE, [SG_ALL_TO_ALL] = SG_ALL_TO_ALL,
        [SG_EXCHANGE] = SG_EXCHANGE};
    sg_collective lowered = {kinds[move->kind], move->group};
    return map_intern(lowering->arena, &lowering->moves, &lowered, sizeof lowered);
}

static sg_step lower_step(Lowering *lowering, const Step *step) {
    if (!step->op)
        return (sg_step){step->id, .move = lower_move(lowering, step->move)};
    bool redraws = step->op->forward && step->adjustments & SG_ADJUST_SEED;
    return (sg_step){step->id, lower_op(lowering, step),
                     .seed_name = redraws ? op_seed_name(step->op) : NULL};
}

static void lower_steps(Lowering *lowering) {
    Tables *tables = lowering->to;
    sg_step *steps = NEW_ARRAY(lowering->arena, sg_step, lowering->from->steps.count);
    VEC(int) operands = {0};
    EACH (entry, lowering->from->steps) {
        const Step *step = *entry;
        steps[tables->plan.step_count++] = lower_step(lowering, step);
        for (int i = 0; i < step->input_count; i++)
            PUSH(lowering->arena, operands, tables->buffer_ids[step->inputs[i]->index]);
        for (int i = 0; i < step->output_count; i++)
            PUSH(lowering->arena, operands, tables->buffer_ids[step->outputs[i]->index]);
    }
    tables->plan.steps = tables->plan.step_count ? steps : NULL;
    tables->plan.operands = operands.at;
}

static void lower_outputs(const Lowering *lowering) {
    VEC(int) outputs = {0};
    EACH (output, lowering->from->graph->outputs)
        PUSH(lowering->arena, outputs, tensor_id(lowering, output->tensor));
    lowering->to->plan.outputs = outputs.at;
    lowering->to->plan.output_count = (int)outputs.count;
}

Tables *lower_plan(Arena *arena, const Plan *plan) {
    Tables *tables = NEW(arena, Tables);
    tables->plan = (sg_plan){SG_FORMAT, plan->job->name, .mesh = plan->target->mesh};
    tables->named.arena = tables->intermediates.arena = arena;
    tables->buffer_ids = NEW_ARRAY(arena, int, plan->copies.count);
    Lowering lowering = {.arena = arena, .from = plan, .to = tables};
    number_tensors(&lowering);
    lower_sizes(&lowering);
    lower_tensors(&lowering);
    lower_copies(&lowering);
    lower_steps(&lowering);
    lower_outputs(&lowering);
    return tables;
}
