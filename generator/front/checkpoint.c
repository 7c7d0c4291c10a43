#include "front/checkpoint.h"

#include "front/selector.h"

typedef struct Renaming {
    Selector selector;
    const Node *names;
} Renaming;

static bool rename_parameter(const Names *names, Tensor *parameter, const Match *match) {
    Arena *arena = names->graph->arena;
    const Renaming *renaming = match->owner;
    parameter->checkpoint_names = (Strings){0};
    EACH (item, *renaming->names) {
        const char *name = pattern_fill(arena, item->value->text, match);
        if (!name)
            return fail(names->diag, item->value->source, TAG_SYNTAX,
                        "`%s` has more stars than its pattern `%s` can fill", item->value->text,
                        renaming->selector.pattern);
        PUSH(arena, parameter->checkpoint_names, name);
    }
    return true;
}

// As with pins, the last entry that matches any name of a parameter wins.
static bool rename_parameters(const Names *names, Patterns *patterns) {
    const Renaming **latest =
        NEW_ARRAY(patterns->arena, const Renaming *, names->graph->tensors.count);
    EACH (name, names->list) {
        if (name->tensor->role != SG_PARAM || name->is_argument)
            continue;
        const Renaming **winner = &latest[name->tensor->index];
        Matches matches = patterns_match(patterns, name->text);
        EACH (match, matches) {
            Renaming *renaming = match->owner;
            if (!selector_takes(&renaming->selector, SG_PARAM) || (*winner && *winner >= renaming))
                continue;
            *winner = renaming;
            if (!rename_parameter(names, name->tensor, match))
                return false;
        }
    }
    return true;
}

bool checkpoint_apply(const Names *names, const Node *section) {
    if (!section->count)
        return true;
    Patterns patterns = {.arena = names->graph->arena, .keeps_stars = true};
    Renaming *renamings = NEW_ARRAY(patterns.arena, Renaming, section->count);
    for (size_t i = 0; i < section->count; i++) {
        const Entry *entry = &section->at[i];
        renamings[i].names =
            node_scalars(patterns.arena, names->diag, entry->value, "a checkpoint name");
        if (!renamings[i].names ||
            !selector_read(&renamings[i].selector, entry->key, &patterns, names->diag))
            return false;
        if (!renamings[i].names->count)
            return fail(names->diag, entry->key->source, TAG_SYNTAX,
                        "`%s` needs the name that it has in the checkpoint", entry->key->text);
    }
    if (!rename_parameters(names, &patterns))
        return false;
    for (size_t i = 0; i < section->count; i++)
        if (!selector_check(&renamings[i].selector, names, "parameter"))
            return false;
    return true;
}
