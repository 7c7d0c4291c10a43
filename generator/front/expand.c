// Elaboration: runs a module's lines in order, on tensors that have only a type and a shape. An
// expression appends its ops to the graph, and a call of a module runs that module as a new
// instance (call.c), so the graph comes out flat, with the nesting left in its names. In the
// instance `mlp`:
//
//     h = gelu(linear(x, up))    mlp.h~1 = linear(mlp.x, mlp.up); mlp.h = gelu(mlp.h~1)
//     y = h                      no op: `mlp.y` is an alias of `mlp.h`
//
// Updates come after the last line, so every line reads a state's old value.
#include "front/expand.h"

static bool fail_not_tensor(Instance *instance, const Statement *statement, Value value) {
    Diag *diag = instance->builder->diag;
    fail(diag, statement->value->source, TAG_SHAPE, "a statement must give tensors, not %s",
         value_text(diag->arena, value));
    return value_is_number(value) && diag_help(diag, "numbers are named in `dims`");
}

static bool check_result_count(Instance *instance, const Statement *statement, size_t count) {
    size_t names = statement->targets.count;
    return count == names || fail(instance->builder->diag, statement->source, TAG_SHAPE,
                                  "this statement has %zu name%s for %zu result%s", names,
                                  names == 1 ? "" : "s", count, count == 1 ? "" : "s");
}

static bool run_expression(Instance *instance, const Statement *statement) {
    size_t first = instance->builder->graph->tensors.count;
    Value value;
    Builder builder = *instance->builder;
    builder.default_dtype = statement->is_exported ? EXPORT_DTYPE : builder.default_dtype;
    if (!eval(&builder, &instance->env, statement->value, &value))
        return false;
    bool is_list = value.kind == VALUE_LIST;
    if (!check_result_count(instance, statement, is_list ? value.list.count : 1))
        return false;
    const Value *result = is_list ? value.list.at : &value;
    EACH (target, statement->targets) {
        if (result->kind != VALUE_TENSOR)
            return fail_not_tensor(instance, statement, *result);
        if (!instance_name(instance, *target, result++->tensor, statement->source))
            return false;
    }
    const Name *stem =
        &instance->names->list.at[instance->names->list.count - statement->targets.count];
    return names_add_intermediates(instance->names, stem->text, first, statement->source);
}

static bool run_call(Instance *instance, const Line *line) {
    const Statement *statement = line->statement;
    const char *name =
        name_join(instance->builder->graph->arena, instance->prefix, statement->targets.at[0]);
    // Checked before the call, whose own names would otherwise be the first to clash.
    Tensor *taken = map_find_name(instance->names->tensors, name);
    if (taken)
        return instance_name(instance, statement->targets.at[0], taken, statement->source);
    Tensors results = {0};
    if (!check_result_count(instance, statement, line->callee->outputs->count) ||
        !call_module(instance, line, name, &results))
        return false;
    for (size_t i = 0; i < statement->targets.count; i++)
        if (!instance_name(instance, statement->targets.at[i], results.at[i], statement->source))
            return false;
    return true;
}

static bool check_update(Diag *diag, const Entry *entry, const Tensor *state, const Tensor *next) {
    if (state->role != SG_STATE)
        return fail(diag, entry->key->source, TAG_NAME,
                    "only state can be updated, and the role of `%s` is `%s`", entry->key->text,
                    role_name(state->role));
    if (state->update)
        return fail(diag, entry->key->source, TAG_NAME, "the state `%s` is updated twice",
                    state->name);
    return (state->shape == next->shape && state->dtype == next->dtype) ||
           fail(diag, entry->value->source, TAG_SHAPE,
                "`%s` is %s %s, so it cannot be the next value of `%s`, which is %s %s",
                entry->value->text, sg_dtype_name(next->dtype),
                shape_text(diag->arena, next->shape), entry->key->text, sg_dtype_name(state->dtype),
                shape_text(diag->arena, state->shape));
}

static bool apply_update(Instance *instance, const Entry *entry) {
    Graph *graph = instance->builder->graph;
    Diag *diag = instance->builder->diag;
    Tensor *state = names_expect(instance->names, instance->prefix, entry->key);
    if (!state || !node_expect(diag, entry->value, NODE_SCALAR, "a state's next value"))
        return false;
    Tensor *next = names_expect(instance->names, instance->prefix, entry->value);
    if (!next || !check_update(diag, entry, state, next))
        return false;
    // The next value lives in the state's buffer, so one that has a buffer already is copied.
    void **has_buffer =
        map_slot(graph->arena, &instance->expansion->next_values, &next, sizeof next);
    if ((next->role != SG_COMPUTED || *has_buffer) &&
        !(next = instance_copy(instance, next, entry->value->source)))
        return false;
    *has_buffer = state;
    set_next_value(graph, state, next);
    return true;
}

bool instance_run(Instance *instance, Tensor **outputs) {
    EACH (line, instance->module->lines)
        if (line->callee ? !run_call(instance, line) : !run_expression(instance, line->statement))
            return false;
    EACH (entry, *instance->module->updates)
        if (!apply_update(instance, entry))
            return false;
    for (size_t i = 0; outputs && i < instance->module->outputs->count; i++)
        if (!(outputs[i] = names_expect(instance->names, instance->prefix,
                                        instance->module->outputs->at[i].value)))
            return false;
    return true;
}

Instance *expand_plan(Constants dims, Builder *builder, const Modules *modules, Names *names,
                      Pins *pins) {
    // Custom ops are expanded again long after this returns.
    Expansion *expansion = NEW(builder->graph->arena, Expansion);
    *expansion =
        (Expansion){dims.job, modules, pins, .full_name = {.arena = builder->graph->arena}};
    Instance *top = NEW(builder->graph->arena, Instance);
    *top = (Instance){.expansion = expansion,
                      .builder = builder,
                      .names = names,
                      .module = &modules->top,
                      .dims = dims.env,
                      .prefix = ""};
    instance_start(top);
    return instance_declare(top, NULL) && instance_run(top, NULL) ? top : NULL;
}
