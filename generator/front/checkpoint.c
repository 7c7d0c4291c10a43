#include "front/checkpoint.h"

#include "base/words.h"
#include "checkpoint/parts.h"
#include "front/selector.h"

#include <string.h>

typedef struct Renaming {
    Selector selector;
    const Node *names;
} Renaming;

// One star more than the pattern has is left for the loader, which counts the first dimension with
// it. NULL after an error.
static const char *fill_name(const Names *names, const Node *written, const Tensor *parameter,
                             const Match *match) {
    Arena *arena = names->graph->arena;
    Substring *stars = NEW_ARRAY(arena, Substring, match->star_count + 1);
    for (size_t i = 0; i <= match->star_count; i++)
        stars[i] = i < match->star_count ? match->stars[i] : (Substring){"*", 1};
    Match with_index = {.stars = stars,
                        .star_count = match->star_count + (parameter->shape->dim_count > 0)};
    const char *inner = after_prefix(written->text, TRANSPOSE);
    bool transposes = inner && *inner && inner[strlen(inner) - 1] == ')';
    const char *name = pattern_fill(
        arena, transposes ? arena_string(arena, inner, strlen(inner) - 1) : written->text,
        &with_index);
    if (name)
        return transposes ? arena_format(arena, TRANSPOSE "%s)", name) : name;
    fail(names->diag, written->source, TAG_SYNTAX,
         "`%s` has more stars than its pattern `%s` can fill", written->text,
         ((const Renaming *)match->owner)->selector.pattern);
    diag_note(names->diag,
              "only one more may follow, for each index of the parameter's first dimension");
    return NULL;
}

static bool rename_parameter(const Names *names, Tensor *parameter, const Match *match) {
    const Renaming *renaming = match->owner;
    Strings *filled = &parameter->checkpoint_names;
    *filled = (Strings){0};
    EACH (item, *renaming->names) {
        const char *name = fill_name(names, item->value, parameter, match);
        if (!name)
            return false;
        PUSH(names->graph->arena, *filled, name);
        if (!strchr(name, '*') != !strchr(filled->at[0], '*'))
            return fail(
                names->diag, item->value->source, TAG_SYNTAX,
                "all the parts of `%s` need a star for the index of its first dimension, or none",
                parameter->name);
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
