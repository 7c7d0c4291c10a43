#include "emit/symbols.h"

#include "emit/identifiers.h"

#include <string.h>

static void name_mesh_and_sizes(Identifiers *identifiers, const sg_plan *plan, Symbols *symbols) {
    Arena *arena = identifiers->arena;
    identifiers_ask(identifiers, "", "world size", &symbols->world_size);
    for (int axis = 0; axis < plan->mesh.axis_count; axis++) {
        identifiers_ask(identifiers, "axis", plan->mesh.names[axis], &symbols->axes[axis]);
        identifiers_ask(identifiers, "mesh", plan->mesh.names[axis], &symbols->axis_sizes[axis]);
    }
    symbols->sizes = NEW_ARRAY(arena, const char *, plan->size_count);
    symbols->size_maxima = NEW_ARRAY(arena, const char *, plan->size_count);
    for (int i = 0; i < plan->size_count; i++) {
        const char *name = plan->sizes[i].name;
        identifiers_ask(identifiers, "size", name, &symbols->sizes[i]);
        identifiers_ask(identifiers, "size", arena_format(arena, "%s max", name),
                        &symbols->size_maxima[i]);
    }
    identifiers_settle(identifiers);
}

// An index at the end is spelled AT, so that `layers.*` is not taken for `layers`.
static const char *spoken_name(Arena *arena, const Family *family) {
    const char *pattern = family->pattern, *end = pattern + strlen(pattern);
    if (!family->index_count || end[-1] != '*')
        return pattern;
    Text name = {.arena = arena};
    text_add(&name, pattern);
    for (; end - pattern > 1 && strncmp(end - 2, ".*", 2) == 0; end -= 2)
        text_add(&name, " at");
    return name.at;
}

static void name_families(Identifiers *identifiers, const Families *families, bool intermediate) {
    EACH (family, families->list)
        if (is_intermediate((*family)->pattern) == intermediate)
            identifiers_ask(identifiers, "", spoken_name(identifiers->arena, *family),
                            &(*family)->identifier);
    identifiers_settle(identifiers);
}

static Repeat *find_repeat(Identifiers *identifiers, Symbols *symbols, Map *by_path,
                           const char *path, int length) {
    Arena *arena = identifiers->arena;
    void **slot = map_slot(arena, by_path, path, (size_t)length);
    if (!*slot) {
        Repeat *repeat = *slot = NEW(arena, Repeat);
        PUSH(arena, symbols->repeats, repeat);
        identifiers_ask(identifiers, "", arena_format(arena, "%.*s count", length, path),
                        &repeat->identifier);
    }
    return *slot;
}

static void name_repeats(Identifiers *identifiers, const Families *families, Symbols *symbols) {
    Map by_path = {0};
    EACH (entry, families->list) {
        const Family *family = *entry;
        const char *mark = family->pattern;
        for (int level = 0; level < family->index_count; level++, mark++) {
            mark = strstr(mark, ".*");
            Repeat *repeat = find_repeat(identifiers, symbols, &by_path, family->pattern,
                                         (int)(mark - family->pattern));
            EACH (member, family->members)
                if ((*member)->indices[level] >= repeat->count)
                    repeat->count = (*member)->indices[level] + 1;
        }
    }
    identifiers_settle(identifiers);
}

// The name with each number that follows a `_` as a segment of its own, or else as `_0`: `k_3_v` is
// `k.3._v` or `k_0_v`. NULL if it has none.
static const char *respelled(Arena *arena, const char *name, bool as_first) {
    Text text = {.arena = arena};
    const char *copied = name;
    for (const char *at = name; (at = strchr(at, '_')); at++) {
        size_t length = strspn(at + 1, "0123456789");
        const char *end = at + 1 + length;
        if (!length || length > 9 || (length > 1 && at[1] == '0') || !strchr("._", *end))
            continue;
        text_bytes(&text, copied, (size_t)(at - copied));
        if (as_first)
            text_add(&text, "_0");
        else
            text_format(&text, ".%.*s%s", (int)length, at + 1, *end == '_' ? "." : "");
        copied = end;
    }
    if (text.count)
        text_add(&text, copied);
    return text.at;
}

static void find_series(Arena *arena, const Families *named, Symbols *symbols) {
    Map patterns = {0}, names = {0};
    EACH (family, named->list)
        *map_name_slot(arena, &patterns, (*family)->pattern) = *family;
    symbols->series.arena = arena;
    symbols->in_series = NEW_ARRAY(arena, bool, named->list.count);
    EACH (family, named->list) {
        const char *first = respelled(arena, (*family)->pattern, true);
        if (!first || is_intermediate(first) || !map_find_name(&patterns, first))
            continue;
        symbols->in_series[family - named->list.at] = true;
        EACH (member, (*family)->members) {
            const char *name = respelled(arena, (*member)->name, false);
            void **owner = map_name_slot(arena, &names, name); // `a_0.1` and `a.0_1` want the same
            if (!*owner)
                families_add(&symbols->series, name, 0)->same_as = *owner =
                    (void *)member_target(*member);
        }
    }
    families_number(&symbols->series);
}

// These come after all of users' names, so that they take an identifier from none.
static void name_facts(Identifiers *identifiers, const sg_plan *plan, Symbols *symbols) {
    identifiers_ask(identifiers, "", "moves", &symbols->moves);
    for (int axis = 0; axis < plan->mesh.axis_count; axis++)
        identifiers_ask(identifiers, "coord", plan->mesh.names[axis], &symbols->coords[axis]);
    symbols->dims = NEW_ARRAY(identifiers->arena, const char *, plan->dim_count);
    for (int i = 0; i < plan->dim_count; i++)
        identifiers_ask(identifiers, "dim", plan->dims[i].name, &symbols->dims[i]);
    identifiers_settle(identifiers);
}

Symbols *symbols_assign(Arena *arena, const Plan *plan) {
    const Tables *tables = lower_plan(arena, plan);
    Identifiers identifiers = identifiers_new(arena, tables->plan.name);
    Symbols *symbols = NEW(arena, Symbols);
    symbols->plan = plan;
    symbols->tables = tables;
    symbols->prefix = identifiers.prefix;
    name_mesh_and_sizes(&identifiers, &tables->plan, symbols);
    name_families(&identifiers, &tables->named, false);
    name_repeats(&identifiers, &tables->named, symbols);
    name_facts(&identifiers, &tables->plan, symbols);
    find_series(arena, &tables->named, symbols);
    name_families(&identifiers, &symbols->series, false);
    name_repeats(&identifiers, &symbols->series, symbols);
    name_families(&identifiers, &tables->named, true);
    name_families(&identifiers, &tables->intermediates, true);
    symbols->tensors = NEW_ARRAY(arena, const char *, plan->tensors.count);
    EACH (member, tables->named.by_id)
        if (!is_intermediate((*member)->name))
            symbols->tensors[(*member)->item] = (*member)->family->identifier;
    return symbols;
}
