#include "verify/parameters.h"

#include "checkpoint/copy.h"

#include <string.h>

// The graph's tensors as the loader takes them: whole, and at the trial's sizes.
static sg_plan describe_graph(const Trial *trial, sg_tensor *rows) {
    Tensors tensors = trial->plan->graph->tensors;
    VEC(sg_alias) aliases = {0};
    for (size_t i = 0; i < tensors.count; i++) {
        const Tensor *tensor = tensors.at[i];
        const sg_operand *value = &trial_whole(trial, tensor)->value;
        sg_shape *shape = NEW(trial->arena, sg_shape);
        shape->dim_count = value->dim_count;
        memcpy(shape->dims, value->shape, sizeof shape->dims);
        sg_checkpoint_names names = {tensor->checkpoint_names.at,
                                     (int)tensor->checkpoint_names.count};
        rows[i] = (sg_tensor){
            tensor->name ? tensor->name : "", tensor->role, tensor->dtype, shape,
            .checkpoint = names.count ? arena_copy(trial->arena, &names, sizeof names) : NULL};
        EACH (alias, tensor->aliases)
            if (tensor->role == SG_PARAM)
                PUSH(trial->arena, aliases, (sg_alias){*alias, (int)i});
    }
    return (sg_plan){.tensors = rows,
                     .tensor_count = (int)tensors.count,
                     .aliases = aliases.at,
                     .alias_count = (int)aliases.count};
}

static bool is_present(const sg_matcher *matcher, int tensor) {
    sg_parts parts = sg_parts_of(matcher, tensor);
    return sg_part_at(&parts, 0).stored;
}

bool parameters_supply(Trial *trial, const sg_checkpoint *data, Diag *diag) {
    Tensors tensors = trial->plan->graph->tensors;
    sg_tensor *rows = NEW_ARRAY(trial->arena, sg_tensor, tensors.count);
    sg_plan plan = describe_graph(trial, rows);
    sg_matcher matcher = sg_matcher_new(data, &plan, &(sg_load_options){.convert = true});
    matcher.converts_integers = true;
    // A file that was written for this check may have the plan's own names instead.
    for (int i = 0; i < plan.tensor_count; i++)
        if (rows[i].checkpoint && !is_present(&matcher, i))
            rows[i].checkpoint = NULL;
    bool ok = true;
    for (int i = 0; ok && i < plan.tensor_count; i++) {
        if (rows[i].role != SG_PARAM || !is_present(&matcher, i))
            continue;
        sg_match match;
        sg_error error;
        ok = sg_match_parameter(&matcher, i, &match, &error) ||
             fail(diag, tensors.at[i]->source, TAG_SHAPE, "%s", error.message);
        sg_operand value = trial_whole(trial, tensors.at[i])->value; // all micro-batches share it
        value.mesh = &plan.mesh;
        if (ok)
            sg_copy_match(&matcher, &match, &value);
        EACH_MICROBATCH (each, trial)
            trial_whole(&each, tensors.at[i])->supplied = true;
    }
    sg_matcher_free(&matcher);
    return ok;
}
