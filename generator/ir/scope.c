#include "ir/scope.h"

#include "base/numbered.h"

#include <string.h>

static const Scope **slot_of(Scopes *scopes, Map *map, const Scope *parent, const char *segment,
                             size_t length) {
    Text *key = &scopes->key;
    *key = (Text){scopes->arena, key->at, 0, key->capacity};
    text_bytes(key, (const char *)&parent, sizeof parent);
    text_bytes(key, segment, length);
    return (const Scope **)map_slot(scopes->arena, map, key->at, key->count);
}

// The scope whose last segment is the bytes of `path` from `start` up to `end`.
static const Scope *child_of(Scopes *scopes, const Scope *parent, const char *path, size_t start,
                             size_t end) {
    const Scope **slot = slot_of(scopes, &scopes->children, parent, path + start, end - start);
    if (*slot)
        return *slot;
    Scope *scope = NEW(scopes->arena, Scope);
    *scope = (Scope){parent, path, end, scopes->list.count, .layer = parent ? parent->layer : NULL};
    *slot = scope;
    PUSH(scopes->arena, scopes->list, scope);
    int32_t number;
    bool numbered = end > start && name_read_number(path + start, &number) == end - start;
    scope->number = numbered ? number : -1;
    if (numbered && !scope->layer)
        scope->layer = scope;
    slot = slot_of(scopes, &scopes->patterns, parent ? parent->first : NULL,
                   numbered ? "." : path + start, numbered ? 1 : end - start);
    scope->first = *slot = *slot ? *slot : scope;
    return scope;
}

const Scope *scope_at(Scopes *scopes, const char *path) {
    const Scope *scope = scopes->last;
    while (scope && (strncmp(path, scope->path, scope->length) != 0 || path[scope->length] != '.'))
        scope = scope->length < 256 ? scope->parent : NULL;
    for (size_t start = scope ? scope->length + 1 : 0;; start = scope->length + 1) {
        scope = child_of(scopes, scope, path, start, start + strcspn(path + start, "."));
        if (!path[scope->length])
            break;
    }
    scopes->last = scope->parent;
    return scope;
}

const char *scope_name(Arena *arena, const Scope *scope) {
    return arena_string(arena, scope->path, scope->length);
}
