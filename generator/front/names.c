#include "front/names.h"

#include "syntax/pattern.h"

#include <string.h>

// Every instance and intermediate repeats a name, so a long one could fill memory with few ops.
enum { USUAL_LENGTH = 256, LARGEST_EXCESS = 64 << 20 };

const char *name_join(Arena *arena, const char *first, const char *second) {
    if (!*first)
        return second;
    size_t first_length = strlen(first), second_size = strlen(second) + 1;
    char *joined = NEW_ARRAY(arena, char, first_length + second_size);
    memcpy(stpcpy(joined, first), second, second_size);
    return joined;
}

bool is_gradient_name(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, ".grad") == 0;
}

static bool fail_taken(const Names *names, Name name) {
    fail(names->diag, name.source, TAG_NAME, "`%s` already names a tensor", name.text);
    EACH (earlier, names->list)
        if (strcmp(earlier->text, name.text) == 0)
            diag_note(names->diag, "it gets that name at %s",
                      source_text(names->diag->arena, earlier->source));
    const char *dot = strrchr(name.text, '.');
    if (strcmp(dot ? dot + 1 : name.text, "_") == 0)
        return diag_help(
            names->diag,
            "`_` is a name like any other: number the unused results, as `_1` and `_2`");
    return diag_help(names->diag, "a name is assigned once: choose a new one");
}

static bool count_length(Names *names, size_t length, Source source) {
    names->excess += length > USUAL_LENGTH ? length - USUAL_LENGTH : 0;
    return names->excess <= LARGEST_EXCESS ||
           fail(names->diag, source, TAG_LIMIT,
                "expanded, the names longer than %d bytes are over the limit of %d MiB in all",
                USUAL_LENGTH, LARGEST_EXCESS >> 20);
}

bool names_add(Names *names, Name name) {
    Arena *arena = names->graph->arena;
    size_t length = strlen(name.text);
    if (!count_length(names, length, name.source))
        return false;
    void **slot = map_slot(arena, names->tensors, name.text, length);
    if (*slot)
        return fail_taken(names, name);
    *slot = name.tensor;
    PUSH(arena, names->list, name);
    if (names->tensors != &names->graph->names)
        return true;
    if (name.tensor->name) {
        PUSH(arena, name.tensor->aliases, name.text);
    } else {
        name.tensor->name = name.text;
        name.tensor->scope = scope_at(&names->graph->scopes, name.text);
    }
    return true;
}

bool names_add_intermediates(Names *names, const char *stem, size_t first, Source source) {
    Graph *graph = names->graph;
    if (names->tensors != &graph->names)
        return true;
    int64_t number = 0;
    const Scope *scope = NULL;
    for (size_t i = first; i < graph->tensors.count; i++) {
        Tensor *tensor = graph->tensors.at[i];
        if (tensor->name)
            continue;
        // Sized for the stem and any number, so that it never grows.
        size_t room = strlen(stem) + sizeof "~1234567890";
        Text name = {graph->arena, NEW_ARRAY(graph->arena, char, room), .capacity = room};
        text_add(&name, stem);
        text_char(&name, '~');
        text_int(&name, ++number);
        tensor->name = name.at;
        tensor->scope = scope = scope ? scope : scope_at(&graph->scopes, stem);
        tensor->is_intermediate = true;
        *map_slot(graph->arena, &graph->names, name.at, name.count) = tensor;
        if (!count_length(names, name.count, source))
            return false;
    }
    return true;
}

void set_next_value(Graph *graph, Tensor *tensor, Tensor *next) {
    tensor->update = next;
    if (next->name)
        return;
    next->name = name_join(graph->arena, tensor->name, "~next");
    next->scope = tensor->scope;
    next->is_intermediate = true;
    *map_name_slot(graph->arena, &graph->names, next->name) = next;
}

void names_offer(const Names *names, const char *prefix, Nearest *nearest) {
    size_t length = strlen(prefix);
    EACH (name, names->list)
        if (strncmp(name->text, prefix, length) == 0)
            nearest_offer(nearest, name->text + length);
}

Tensor *names_expect(const Names *names, const char *prefix, const Node *node) {
    const char *name = name_join(names->graph->arena, prefix, node->text);
    Tensor *tensor = strchr(name, '~') ? NULL : map_find_name(names->tensors, name);
    if (tensor)
        return tensor;
    Nearest nearest = {.typed = node->text};
    names_offer(names, prefix, &nearest);
    fail(names->diag, node->source, TAG_NAME, "unknown tensor `%s`", node->text);
    if (strchr(node->text, ','))
        diag_help(names->diag, "a list goes in brackets: [%s]", node->text);
    else
        diag_suggest(names->diag, &nearest);
    return NULL;
}

const char *name_with_stars(Arena *arena, const char *name) {
    Text text = {.arena = arena};
    for (size_t length; *name; name += length) {
        length = *name == '.' ? 1 : strcspn(name, ".");
        bool is_number = strspn(name, "0123456789") == length;
        text_bytes(&text, is_number ? "*" : name, is_number ? 1 : length);
    }
    return text_string(&text);
}

static const Name *first_match(const Names *names, const char *pattern) {
    Patterns patterns = {.arena = names->diag->arena};
    if (patterns_add(&patterns, &(Diag){.arena = patterns.arena}, pattern, NOWHERE, NULL))
        EACH (name, names->list)
            if (patterns_match(&patterns, name->text).count)
                return name;
    return NULL;
}

bool names_fail_unmatched(const Names *names, const char *pattern, Source source,
                          const char *kind) {
    Diag *diag = names->diag;
    fail(diag, source, TAG_NAME, "`%s` matches no %s", pattern, kind);
    if (strchr(pattern, '~'))
        return diag_help(diag, "a pattern never matches a `~` name: give that value a statement");
    const Name *name = first_match(names, pattern);
    if (name)
        return diag_note(diag, "it matches `%s`, whose role is `%s`", name->text,
                         role_name(name->tensor->role));
    if (first_match(names, name_join(diag->arena, "**.", pattern)))
        return diag_help(diag, "a pattern matches whole names: did you mean `**.%s`?", pattern);
    if (first_match(names, name_join(diag->arena, pattern, ".**")))
        return diag_help(diag, "a pattern matches whole names: did you mean `%s.**`?", pattern);
    Nearest nearest = {.typed = pattern};
    bool has_stars = strchr(pattern, '*');
    EACH (known, names->list)
        nearest_offer(&nearest,
                      has_stars ? name_with_stars(diag->arena, known->text) : known->text);
    return diag_suggest(diag, &nearest);
}
