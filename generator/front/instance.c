// Names inside an instance.
#include "front/instance.h"

#include <string.h>

static bool find_in_instance(const Env *env, const char *name, Value *value) {
    const Instance *instance = (const Instance *)env;
    Text *full_name = &instance->expansion->full_name;
    full_name->count = 0;
    text_add(full_name, instance->prefix);
    text_add(full_name, name);
    Tensor *tensor = map_find(instance->names->tensors, full_name->at, full_name->count);
    if (!tensor)
        return instance->dims->find(instance->dims, name, value);
    *value = (Value){.kind = VALUE_TENSOR, .tensor = tensor};
    return true;
}

static void note_where_defined(const Instance *instance, const char *name) {
    Diag *diag = instance->builder->diag;
    EACH (line, instance->module->lines)
        EACH (target, line->statement->targets)
            if (strcmp(*target, name) == 0)
                diag_note(diag, "statements run in order, and `%s` is assigned only at %s", name,
                          source_text(diag->arena, line->statement->source));
    EACH (declaration, instance->module->declarations) {
        const char *declared = declaration->name->text;
        if (!is_name(declared) && strncmp(declared, name, strlen(name)) == 0) {
            diag_note(diag, "in a statement, the name `%s` needs backticks around it", declared);
            break;
        }
    }
    if (*instance->prefix && map_find_name(instance->names->tensors, name))
        diag_note(diag, "a module sees no tensor of its caller: pass `%s` as an input", name);
}

static void offer_in_instance(const Env *env, const Expr *unknown, Nearest *nearest) {
    const Instance *instance = (const Instance *)env;
    if (unknown->kind == EXPR_CALL) {
        EACH (module, instance->expansion->modules->list)
            nearest_offer(nearest, (*module)->name->text);
        return;
    }
    note_where_defined(instance, unknown->name);
    names_offer(instance->names, instance->prefix, nearest);
    instance->dims->offer(instance->dims, unknown, nearest);
}

void instance_start(Instance *instance) {
    instance->env = (Env){find_in_instance, offer_in_instance};
}

bool instance_name(Instance *instance, const char *name, Tensor *tensor, Source source) {
    const char *full_name = name_join(instance->builder->graph->arena, instance->prefix, name);
    return names_add(instance->names, (Name){full_name, tensor, source, .is_argument = false});
}

bool instance_declare(Instance *instance, Tensors *declared) {
    Graph *graph = instance->builder->graph;
    Constants constants = {instance->expansion->job, instance->builder->diag, instance->dims};
    EACH (declaration, instance->module->declarations) {
        const Node *name = declaration->name;
        if (instance->defines_op)
            return fail(constants.diag, name->source, TAG_UNSUPPORTED,
                        "a module that a custom op calls cannot have params or state: declare `%s` "
                        "in the custom op, and pass it in",
                        name->text);
        Tensor *tensor = declaration_apply(
            constants, declaration, &instance->expansion->declarations, instance->expansion->pins);
        if (!tensor || !instance_name(instance, name->text, tensor, name->source))
            return false;
        if (declared)
            PUSH(graph->arena, *declared, tensor);
    }
    return true;
}

Tensor *instance_copy(Instance *instance, Tensor *tensor, Source source) {
    Argument argument = {.value = {.kind = VALUE_TENSOR, .tensor = tensor}, .source = source};
    Value copy;
    instance->expansion->copies++;
    const OpDef *identity = op_find(instance->builder->library, "identity");
    return op_apply(instance->builder, identity, &argument, 1, source, &copy) ? copy.tensor : NULL;
}
