// Names inside an instance.
#include "front/frame.h"

#include <string.h>

static bool find_in_frame(const Env *env, const char *name, Value *value) {
    const Instance *frame = (const Instance *)env;
    Text *full_name = &frame->expansion->full_name;
    full_name->count = 0;
    text_add(full_name, frame->prefix);
    text_add(full_name, name);
    Tensor *tensor = map_find(frame->names->tensors, full_name->at, full_name->count);
    if (!tensor)
        return frame->dims->find(frame->dims, name, value);
    *value = (Value){.kind = VALUE_TENSOR, .tensor = tensor};
    return true;
}

static void note_where_defined(const Instance *frame, const char *name) {
    Diag *diag = frame->builder->diag;
    EACH (step, frame->module->steps)
        EACH (target, step->statement->targets)
            if (strcmp(*target, name) == 0)
                diag_note(diag, "statements run in order, and `%s` is assigned only at %s", name,
                          source_text(diag->arena, step->statement->source));
    EACH (declaration, frame->module->declarations) {
        const char *declared = declaration->name->text;
        if (!is_name(declared) && strncmp(declared, name, strlen(name)) == 0) {
            diag_note(diag, "in a statement, the name `%s` needs backticks around it", declared);
            break;
        }
    }
    if (*frame->prefix && map_find_name(frame->names->tensors, name))
        diag_note(diag, "a module sees no tensor of its caller: pass `%s` as an input", name);
}

static void offer_in_frame(const Env *env, const Expr *unknown, Nearest *nearest) {
    const Instance *frame = (const Instance *)env;
    if (unknown->kind == EXPR_CALL) {
        EACH (module, frame->expansion->modules->list)
            nearest_offer(nearest, (*module)->name->text);
        return;
    }
    note_where_defined(frame, unknown->name);
    names_offer(frame->names, frame->prefix, nearest);
    frame->dims->offer(frame->dims, unknown, nearest);
}

void frame_start(Instance *frame) {
    frame->env = (Env){find_in_frame, offer_in_frame};
}

bool frame_name(Instance *frame, const char *name, Tensor *tensor, Source source) {
    const char *full_name = name_join(frame->builder->graph->arena, frame->prefix, name);
    return names_add(frame->names, (Name){full_name, tensor, source, .is_argument = false});
}

bool frame_declare(Instance *frame, Tensors *declared) {
    Graph *graph = frame->builder->graph;
    Constants constants = {frame->expansion->job, frame->builder->diag, frame->dims};
    EACH (declaration, frame->module->declarations) {
        const Node *name = declaration->name;
        if (frame->defines_op)
            return fail(constants.diag, name->source, TAG_UNSUPPORTED,
                        "a module that a custom op calls cannot have params or state: declare `%s` "
                        "in the custom op, and pass it in",
                        name->text);
        Tensor *tensor = declaration_apply(constants, declaration, &frame->expansion->meanings,
                                           frame->expansion->pins);
        if (!tensor || !frame_name(frame, name->text, tensor, name->source))
            return false;
        if (declared)
            PUSH(graph->arena, *declared, tensor);
    }
    return true;
}

Tensor *frame_copy(Instance *frame, Tensor *tensor, Source source) {
    Argument argument = {.value = {.kind = VALUE_TENSOR, .tensor = tensor}, .source = source};
    Value copy;
    frame->expansion->copies++;
    const OpDef *identity = op_find(frame->builder->library, "identity");
    return op_apply(frame->builder, identity, &argument, 1, source, &copy) ? copy.tensor : NULL;
}
