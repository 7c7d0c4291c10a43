// The model as a tree: the plan, its module instances, and their statements and declarations.
//
// A dotted name is a path in that tree, whether a module call, an import or the user spelled it,
// and this is the one place that reads it as one. `layers.3.attn.q` is the statement `q` in the
// instance `attn`, within number 3 of `layers`. That numbered scope is its layer: the unit in which
// a model is cut into stages, recomputed, and gathered.
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"

#include <stdbool.h>

typedef struct Scope {
    const struct Scope *parent; // NULL at the top
    const char *path;           // its first `length` bytes
    size_t length;
    size_t index; // in Scopes.list; a parent's is lower
    int number;   // among the repeats of its parent; -1 if it has a name instead

    const struct Scope *layer; // the outermost numbered scope at or above it; NULL if there is none
    const struct Scope *first; // the first scope whose path differs from this only in its numbers
} Scope;

// Start from `Scopes scopes = {.arena = arena}`.
typedef struct Scopes {
    Arena *arena;
    VEC(const Scope *) list;
    Map children, patterns; // by parent and segment
    Text key;
    const Scope *last; // the parent of the latest, where the next is likely to be too
} Scopes;

// Makes the scopes along the path that are new. `path` must outlive them.
const Scope *scope_at(Scopes *scopes, const char *path);

const char *scope_name(Arena *arena, const Scope *scope);
