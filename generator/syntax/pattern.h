// Patterns for dotted names: `*`, `?`, `[a-c]` and `{8..15}` within a segment, and `**` for any
// number of segments. A set of them is one trie, so a name is matched against all at once.
#pragma once

#include "base/diag.h"
#include "base/map.h"

typedef struct Substring {
    const char *text;
    size_t length;
} Substring;

typedef struct Match {
    void *owner;
    const Substring *stars; // what each `*` and `**` stood for, if the set `keeps_stars`
    size_t star_count;
} Match;

typedef VEC(Match) Matches;

// Start from `Patterns patterns = {.arena = arena}`.
typedef struct Patterns {
    Arena *arena;
    bool keeps_stars;
    struct PatternBranch *root;
    Map wildcards, ranges;
    size_t names_matched;
    Matches matches;
} Patterns;

bool patterns_add(Patterns *patterns, Diag *diag, const char *text, Source source, void *owner);

// In no particular order. The list is valid until the next call.
Matches patterns_match(Patterns *patterns, const char *name);

// `text` with its stars replaced, in order, by those of the match. NULL if it has more of them.
const char *pattern_fill(Arena *arena, const char *text, const Match *match);
