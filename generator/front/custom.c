// A module with a `rule`, as one op. It is defined once for each set of dims, and its instance is a
// single application of that definition:
//
//     gate: {inputs: [x], params: {w: [N, K]}, rule: "t k, n k -> t n", outputs: [y]}
//     h = gate(x)        h.y = gate(x, h.w)
//
// Its `ops`, if it has any, do not enter the graph. The op library calls `expand` for them, on a
// graph of its choosing, when it needs the op's types, values or gradient.
#include "front/instance.h"

#include <string.h>

typedef struct CustomModule {
    Env env; // the dims, as its `ops` see them
    Expansion *expansion;
    const Module *module;
    const Env *dims;
    Strings numbers;
    CustomOp op;
} CustomModule;

static bool find_dim(void *context, const char *name, Value *value) {
    const Env *dims = ((const CustomModule *)context)->dims;
    return dims->find(dims, name, value);
}

// What the ops read is part of what the op means, so its kernel gets it too.
static bool read_dim(const Env *env, const char *name, Value *value) {
    CustomModule *definition = (CustomModule *)env;
    if (!find_dim(definition, name, value))
        return false;
    EACH (known, definition->numbers)
        if (!strcmp(*known, name))
            return true;
    PUSH(definition->expansion->job->arena, definition->numbers, name);
    return true;
}

static void offer_dims(const Env *env, const Expr *unknown, Nearest *nearest) {
    const Env *dims = ((const CustomModule *)env)->dims;
    dims->offer(dims, unknown, nearest);
}

static bool expand(void *context, Builder *builder, Tensor *const *operands, Tensor **results) {
    const CustomModule *definition = context;
    Map private_names = {0};
    Names names = {builder->graph, builder->diag, .tensors = &private_names};
    Instance instance = {.expansion = definition->expansion,
                         .builder = builder,
                         .names = &names,
                         .module = definition->module,
                         .dims = &definition->env,
                         .prefix = "",
                         .defines_op = true};
    instance_start(&instance);
    EACH (name, definition->op.operands)
        if (!instance_name(&instance, *name, *operands++, definition->module->name->source))
            return false;
    return instance_run(&instance, results);
}

static const OpDef *define(const Instance *instance) {
    Arena *arena = instance->expansion->job->arena;
    const Module *module = instance->module;
    CustomModule *definition = NEW(arena, CustomModule);
    CustomOp op = {.name = module->name->text,
                   .rule = module->rule->text,
                   .rule_source = module->rule->source,
                   .result_count = module->outputs->count,
                   .flops = module->flops,
                   .numbers = &definition->numbers,
                   .context = definition,
                   .find_dim = find_dim,
                   .expand = module->lines.count ? expand : NULL};
    EACH (input, *module->inputs)
        PUSH(arena, op.operands, input->value->text);
    EACH (declaration, module->declarations)
        PUSH(arena, op.operands, declaration->name->text);
    *definition = (CustomModule){
        {read_dim, offer_dims}, instance->expansion, module, instance->dims, .op = op};
    EACH (keyword, module->keywords)
        PUSH(arena, definition->numbers, *keyword);
    return op_define(instance->builder, &definition->op);
}

static const OpDef *find_or_define(const Instance *instance) {
    Expansion *expansion = instance->expansion;
    const void *key[] = {instance->module, instance->dims, instance->builder->library};
    const OpDef *def = map_find(&expansion->custom_ops, key, sizeof key);
    if (!def && (def = define(instance)))
        *map_slot(expansion->job->arena, &expansion->custom_ops, key, sizeof key) = (void *)def;
    return def;
}

bool call_custom_op(Instance *instance, Tensors operands, Source source, Tensor **results) {
    Argument *args = NEW_ARRAY(instance->builder->graph->arena, Argument, operands.count);
    for (size_t i = 0; i < operands.count; i++)
        args[i] =
            (Argument){.value = {.kind = VALUE_TENSOR, .tensor = operands.at[i]}, .source = source};
    const OpDef *def = find_or_define(instance);
    Value value;
    if (!def || !op_apply(instance->builder, def, args, operands.count, source, &value))
        return false;
    const Value *result = value.kind == VALUE_LIST ? value.list.at : &value;
    EACH (output, *instance->module->outputs) {
        *results++ = result->tensor;
        if (!check_tensor_name(instance->builder->diag, output->value) ||
            !instance_name(instance, output->value->text, result++->tensor, output->value->source))
            return false;
    }
    return true;
}
