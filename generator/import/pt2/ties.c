// Tied weights. Each name is an input of its own, but the graph reads only one of them.
#include "import/pt2/passes.h"

#include <stdlib.h>
#include <string.h>

#define WEIGHTS_FOLDER "data/weights/"
#define WEIGHTS_MEMBER WEIGHTS_FOLDER "model_weights_config.json"

typedef struct TieSearch {
    const ModuleFrame *frame;
    Var *param;
} TieSearch;
typedef VEC(TieSearch) Readings;

static Readings find_readings(Program *program) {
    Readings readings = {0};
    EACH (node, program->nodes) {
        EACH (arg, (*node)->args) {
            Terms items = term_items(&arg->term);
            EACH (item, items)
                if (item->kind == TERM_VAR && item->var->role == SG_PARAM)
                    PUSH(program->arena, readings, (TieSearch){(*node)->frame, item->var});
        }
    }
    return readings;
}

static bool is_unread(const Var *var) {
    return var->role == SG_PARAM && !var->read && !var->update && !var->tied_to;
}

static void tie(Program *program, Var *alias, Var *param) {
    alias->tied_to = alias->value = param;
    PUSH(program->arena, param->aliases, alias->name);
}

// Where the parameter's values are in the archive, as a key. NULL when they are not there.
static const char *place_of(const Program *program, const Archive *archive, const json_t *entry) {
    const char *payload = json_text(entry, "path_name");
    const json_t *meta = json_object_get(entry, "tensor_meta");
    if (!*payload ||
        !archive_member_size(archive, arena_format(program->arena, WEIGHTS_FOLDER "%s", payload)))
        return NULL;
    char *layout = json_dumps(meta, JSON_COMPACT | JSON_SORT_KEYS);
    const char *place = layout ? arena_format(program->arena, "%s %s", payload, layout) : NULL;
    free(layout);
    return place;
}

// Returns whether the archive has weights, which settle the matter.
static bool tie_by_storage(Program *program, const Archive *archive, const json_t *config) {
    Map by_place = {0};
    for (int read = true; read >= 0; read--) {
        EACH (input, program->inputs) {
            Var *var = *input;
            if (var->role != SG_PARAM || var->read != read)
                continue;
            const char *place = place_of(program, archive, json_object_get(config, var->name));
            Var **first = place ? (Var **)map_name_slot(program->arena, &by_place, place) : NULL;
            if (first && !*first)
                *first = var;
            else if (first && is_unread(var) && var->type == (*first)->type)
                tie(program, var, *first);
        }
    }
    return by_place.count > 0;
}

static const char *last_segment(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

// `transformer.wte` reads `lm_head.weight`, and nothing reads `transformer.wte.weight`.
static void tie_by_reader(Program *program, const ModuleFrame *frame, Var *param,
                          const Map *unread) {
    for (; frame && !param->frozen; frame = frame->parent) {
        const char *own = arena_format(program->arena, "%s%s%s", frame->path,
                                       frame->parent ? "." : "", last_segment(param->name));
        Var *alias = map_find_name(unread, own);
        if (alias && is_unread(alias) && alias->type == param->type)
            tie(program, alias, param);
    }
}

static Var **slot_of_kind(Program *program, Map *kinds, const Var *param) {
    const char *kind =
        arena_format(program->arena, "%p %s", (void *)param->type, last_segment(param->name));
    return (Var **)map_name_slot(program->arena, kinds, kind);
}

// T5's `shared.weight` is in a module that is never called. It joins the one tie that it fits.
static void tie_the_rest(Program *program) {
    Map kinds = {0};
    Var ambiguous;
    EACH (input, program->inputs) {
        Var **slot = (*input)->aliases.count ? slot_of_kind(program, &kinds, *input) : NULL;
        if (slot)
            *slot = *slot ? &ambiguous : *input;
    }
    EACH (input, program->inputs) {
        Var *param = is_unread(*input) ? *slot_of_kind(program, &kinds, *input) : NULL;
        if (param && param != &ambiguous && !(*input)->frozen)
            tie(program, *input, param);
    }
}

bool tie_weights(Program *program, const Archive *archive) {
    Readings readings = find_readings(program);
    EACH (reading, readings)
        reading->param->read = true;
    Map unread = {0};
    EACH (input, program->inputs)
        if (is_unread(*input) && !(*input)->frozen)
            *map_name_slot(program->arena, &unread, (*input)->name) = *input;
    if (!unread.count)
        return true;
    json_t *weights = NULL;
    if (archive_member_size(archive, WEIGHTS_MEMBER) &&
        !(weights = archive_read_json(archive, WEIGHTS_MEMBER)))
        return false;
    if (!tie_by_storage(program, archive, json_object_get(weights, "config"))) {
        EACH (reading, readings)
            tie_by_reader(program, reading->frame, reading->param, &unread);
        tie_the_rest(program);
    }
    json_decref(weights);
    return true;
}
