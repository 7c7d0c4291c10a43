// Tied weights. Each name is an input of its own, but the graph reads only one of them, so any
// parameter that nothing reads may be an alias. Three rules find of what:
//
// 1. A file with weights has both in the same storage. That settles the matter.
// 2. Otherwise, a module may read another's parameter in place of its own: `transformer.wte` reads
//    `lm_head.weight`, and nothing reads `transformer.wte.weight`.
// 3. What is still unread joins the one tie of its type and last name, if there is just one. T5's
//    `shared.weight` is in a module that is never called.
#include "import/passes.h"

#include <string.h>

static bool is_unread(const Var *var) {
    return var->role == SG_PARAM && !var->is_read && !var->update && !var->tied_to;
}

bool model_may_have_ties(const ImportModel *model) {
    EACH (input, model->inputs)
        if (is_unread(*input) && !(*input)->frozen)
            return true;
    return false;
}

// Returns whether the file has weights. A name that is read comes before any that is not.
static bool tie_by_storage(ImportModel *model) {
    Map owners = {0};
    for (int read = true; read >= 0; read--) {
        EACH (input, model->inputs) {
            Var *var = *input;
            if (!var->storage || var->is_read != read)
                continue;
            Var **owner = (Var **)map_name_slot(model->arena, &owners, var->storage);
            if (!*owner)
                *owner = var;
            else if (is_unread(var) && var->type == (*owner)->type)
                var->tied_to = *owner;
        }
    }
    return owners.count > 0;
}

static const char *last_segment(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static void tie_by_reader(ImportModel *model) {
    Map unread = {0};
    EACH (input, model->inputs)
        if (is_unread(*input) && !(*input)->frozen)
            *map_name_slot(model->arena, &unread, (*input)->name) = *input;
    Text own = {.arena = model->arena};
    EACH (read, model->reads) {
        Var *parameter = read->parameter;
        for (const ModuleFrame *frame = read->frame; frame && !parameter->frozen;
             frame = frame->parent) {
            own.count = 0;
            text_add(&own, frame->path);
            text_add(&own, frame->parent ? "." : "");
            text_add(&own, last_segment(parameter->name));
            Var *alias = map_find_name(&unread, own.at);
            if (alias && is_unread(alias) && alias->type == parameter->type)
                alias->tied_to = parameter;
        }
    }
}

static Var **slot_of_kind(Arena *arena, Map *kinds, const Var *var) {
    const char *kind = arena_format(arena, "%p %s", (void *)var->type, last_segment(var->name));
    return (Var **)map_name_slot(arena, kinds, kind);
}

static void tie_the_rest(ImportModel *model) {
    Map kinds = {0};
    Var ambiguous;
    EACH (input, model->inputs) {
        Var *owner = (*input)->tied_to;
        Var **slot = owner ? slot_of_kind(model->arena, &kinds, owner) : NULL;
        if (slot)
            *slot = *slot && *slot != owner ? &ambiguous : owner;
    }
    EACH (input, model->inputs) {
        Var *owner = is_unread(*input) ? *slot_of_kind(model->arena, &kinds, *input) : NULL;
        if (owner && owner != &ambiguous && !(*input)->frozen)
            (*input)->tied_to = owner;
    }
}

void tie_weights(ImportModel *model) {
    if (!model_may_have_ties(model))
        return;
    if (!tie_by_storage(model)) {
        tie_by_reader(model);
        tie_the_rest(model);
    }
    // In the order of declaration, so that it does not matter which rule found them.
    EACH (input, model->inputs) {
        Var *var = *input;
        if (var->tied_to)
            PUSH(model->arena, var->tied_to->aliases, var->name);
        if (var->update && var->update->tied_to)
            var->update = var->update->tied_to;
    }
    EACH (output, model->outputs)
        output->var = output->var->tied_to ? output->var->tied_to : output->var;
}
