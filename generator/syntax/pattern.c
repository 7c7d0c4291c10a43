// The patterns of a set share a trie, whose edges are characters and wildcards. `layers.*.wq` and
// `layers.{0..3}.w?` share `layers.`, and part there. A name is walked down every edge that fits,
// backtracking at each star, and collects the owners of the nodes at which it ends.
//
// Backtracking alone would be exponential: `*a*a*a*b` can divide `aaaaaaaa` in many ways. But what
// happens after a star depends only on where it ended, so each star remembers the positions that it
// has gone on from, for this name, and goes on from each only once.
#include "syntax/pattern.h"

#include "base/numbers.h"
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WILDCARDS = 64 }; // in one pattern: matching recurses once for each

typedef enum BranchKind {
    BRANCH_CHARACTER,
    BRANCH_ANY,      // `?`
    BRANCH_CLASS,    // `[a-c]`
    BRANCH_RANGE,    // `{8..15}`
    BRANCH_STAR,     // `*`
    BRANCH_LEADING,  // `**.`
    BRANCH_TRAILING, // `.**` at the end, or `**` alone
} BranchKind;

typedef struct PatternBranch {
    BranchKind kind;
    char character;
    const char *text; // of a wildcard
    long long low, high;
    uint64_t range_levels; // at which it has ranges
    struct PatternBranch *characters, *wildcards, *sibling;
    VEC(void *) owners; // of the patterns that end here
    VEC(size_t) tried;  // by position: the last name that went on from there, so it is done once
} PatternBranch;

// A range of up to 2^level numbers is filed under the one or two aligned blocks of that size which
// it touches, so that a number is tried against few of thousands.
typedef struct RangeEntry {
    PatternBranch *range;
    const struct RangeEntry *next;
} RangeEntry;

static size_t scan_range(const char *text, PatternBranch *branch) {
    char *end;
    branch->kind = BRANCH_RANGE;
    branch->low = strtoll(text + 1, &end, 10);
    if (!isdigit((unsigned char)text[1]) || strncmp(end, "..", 2) != 0 ||
        !isdigit((unsigned char)end[2]))
        return 0;
    branch->high = strtoll(end + 2, &end, 10);
    return *end == '}' && branch->low <= branch->high ? (size_t)(end + 1 - text) : 0;
}

// The length of the piece at `text`, or 0 if it is malformed.
static size_t scan_piece(const char *text, bool starts_segment, PatternBranch *branch) {
    if (starts_segment && strncmp(text, "**.", 3) == 0) {
        branch->kind = BRANCH_LEADING;
        return 3;
    }
    if (strcmp(text, ".**") == 0 || (starts_segment && strcmp(text, "**") == 0)) {
        branch->kind = BRANCH_TRAILING;
        return strlen(text);
    }
    switch (*text) {
    case '*':
        branch->kind = BRANCH_STAR;
        return strspn(text, "*");
    case '?':
        branch->kind = BRANCH_ANY;
        return 1;
    case '[':
        branch->kind = BRANCH_CLASS;
        return strchr(text, ']') ? strcspn(text, "]") + 1 : 0;
    case '{':
        return scan_range(text, branch);
    default:
        branch->character = *text;
        return 1;
    }
}

static PatternBranch *character_branch(const PatternBranch *parent, char character) {
    PatternBranch *branch = parent->characters;
    while (branch && branch->character != character)
        branch = branch->sibling;
    return branch;
}

static PatternBranch *grow_branch(Arena *arena, PatternBranch **siblings, PatternBranch piece) {
    piece.sibling = *siblings;
    return *siblings = arena_copy(arena, &piece, sizeof piece);
}

static void index_range(Patterns *patterns, PatternBranch *parent, PatternBranch *range) {
    int level = 0;
    while ((range->high - range->low) >> level)
        level++;
    parent->range_levels |= UINT64_C(1) << level;
    for (long long i = 0; i <= (range->high >> level) - (range->low >> level); i++) {
        long long key[] = {(intptr_t)parent, level, (range->low >> level) + i};
        void **first = map_slot(patterns->arena, &patterns->ranges, key, sizeof key);
        *first = arena_copy(patterns->arena, &(RangeEntry){range, *first}, sizeof(RangeEntry));
    }
}

static PatternBranch *wildcard_branch(Patterns *patterns, PatternBranch *parent,
                                      PatternBranch piece, Substring text) {
    Arena *arena = patterns->arena;
    piece.text = arena_string(arena, text.text, text.length);
    Text key = {.arena = arena};
    text_bytes(&key, (const char *)&parent, sizeof parent);
    text_add(&key, piece.text);
    PatternBranch **slot =
        (PatternBranch **)map_slot(arena, &patterns->wildcards, key.at, key.count);
    if (*slot)
        return *slot;
    if (piece.kind != BRANCH_RANGE)
        return *slot = grow_branch(arena, &parent->wildcards, piece);
    index_range(patterns, parent, *slot = arena_copy(arena, &piece, sizeof piece));
    return *slot;
}

bool patterns_add(Patterns *patterns, Diag *diag, const char *text, Source source, void *owner) {
    if (!patterns->root)
        patterns->root = NEW(patterns->arena, PatternBranch);
    PatternBranch *branch = patterns->root;
    int wildcards = 0;
    for (const char *at = text; *at;) {
        while (strncmp(at, ".**.**.", 7) == 0 || strcmp(at, ".**.**") == 0)
            at += 3;
        PatternBranch piece = {0};
        size_t length = scan_piece(at, at == text || at[-1] == '.', &piece);
        if (!length)
            return fail(diag, source, TAG_SYNTAX, "in the pattern `%s`, `%c` must start %s", text,
                        *at, *at == '[' ? "a set such as [qkv]" : "a rising range such as {8..15}");
        if (piece.kind == BRANCH_CHARACTER) {
            PatternBranch *next = character_branch(branch, *at);
            branch = next ? next : grow_branch(patterns->arena, &branch->characters, piece);
        } else if (++wildcards > MOST_WILDCARDS) {
            return fail(diag, source, TAG_LIMIT, "a pattern may have at most %d wildcards",
                        MOST_WILDCARDS);
        } else {
            branch = wildcard_branch(patterns, branch, piece, (Substring){at, length});
        }
        at += length;
    }
    PUSH(patterns->arena, branch->owners, owner);
    return true;
}

typedef struct PatternWalk {
    Patterns *patterns;
    const char *name, *end;
    Substring stars[MOST_WILDCARDS];
    size_t star_count;
} PatternWalk;

static void follow(PatternWalk *walk, const PatternBranch *branch, const char *at);

static bool was_tried(const PatternWalk *walk, const PatternBranch *branch, const char *at) {
    size_t position = (size_t)(at - walk->name);
    return position < branch->tried.count &&
           branch->tried.at[position] == walk->patterns->names_matched;
}

// How far a star can usefully reach. Longer matches are tried first, so all those past one that was
// tried have been too.
static const char *reach_of(const PatternWalk *walk, const PatternBranch *branch, const char *at,
                            char stop) {
    while (*at && *at != stop && !was_tried(walk, branch, at))
        at++;
    return at;
}

static void follow_star(PatternWalk *walk, PatternBranch *branch, const char *start,
                        const char *end) {
    if (was_tried(walk, branch, end))
        return;
    size_t position = (size_t)(end - walk->name);
    while (branch->tried.count <= position)
        PUSH(walk->patterns->arena, branch->tried, 0);
    branch->tried.at[position] = walk->patterns->names_matched;
    walk->stars[walk->star_count++] = (Substring){start, (size_t)(end - start)};
    follow(walk, branch, end);
    walk->star_count--;
}

static void follow_ranges(PatternWalk *walk, const PatternBranch *parent, const char *at) {
    char *end;
    long long number = strtoll(at, &end, 10);
    for (int level = 0; level < 64; level++) {
        if (!has_bit(parent->range_levels, level))
            continue;
        long long key[] = {(intptr_t)parent, level, number >> level};
        const RangeEntry *entry = map_find(&walk->patterns->ranges, key, sizeof key);
        for (; entry; entry = entry->next)
            if (number >= entry->range->low && number <= entry->range->high)
                follow(walk, entry->range, end);
    }
}

// Where a wildcard of one character ends. NULL if it does not match.
static const char *character_end(const PatternBranch *branch, const char *at) {
    if (!*at || *at == '.' ||
        (branch->kind == BRANCH_CLASS && fnmatch(branch->text, (char[]){*at, 0}, 0) != 0))
        return NULL;
    while ((*++at & 0xc0) == 0x80)
        ;
    return at;
}

static void follow_wildcard(PatternWalk *walk, PatternBranch *branch, const char *at) {
    if (branch->kind == BRANCH_STAR) {
        for (size_t left = (size_t)(reach_of(walk, branch, at, '.') - at) + 1; left--;)
            follow_star(walk, branch, at, at + left);
    } else if (branch->kind == BRANCH_LEADING) {
        for (size_t left = (size_t)(reach_of(walk, branch, at, '\0') - at) + 1; left--;)
            if (!left || at[left - 1] == '.')
                follow_star(walk, branch, at, at + left);
    } else if (branch->kind == BRANCH_TRAILING) {
        if (*branch->text != '.' || !*at || *at == '.')
            follow_star(walk, branch, at, walk->end);
    } else if ((at = character_end(branch, at))) {
        follow(walk, branch, at);
    }
}

static void record(PatternWalk *walk, const PatternBranch *branch) {
    Patterns *patterns = walk->patterns;
    EACH (owner, branch->owners) {
        Match match = {.owner = *owner};
        if (patterns->keeps_stars) {
            match.stars =
                arena_copy(patterns->arena, walk->stars, walk->star_count * sizeof(Substring));
            match.star_count = walk->star_count;
        }
        PUSH(patterns->arena, patterns->matches, match);
    }
}

static void follow(PatternWalk *walk, const PatternBranch *branch, const char *at) {
    for (; branch; branch = character_branch(branch, *at++)) {
        for (PatternBranch *wildcard = branch->wildcards; wildcard; wildcard = wildcard->sibling)
            follow_wildcard(walk, wildcard, at);
        if (branch->range_levels && isdigit((unsigned char)*at))
            follow_ranges(walk, branch, at);
        if (!*at) {
            record(walk, branch);
            return;
        }
    }
}

Matches patterns_match(Patterns *patterns, const char *name) {
    PatternWalk walk;
    walk.patterns = patterns;
    walk.name = name;
    walk.end = name + strlen(name);
    walk.star_count = 0;
    patterns->matches.count = 0;
    patterns->names_matched++;
    follow(&walk, patterns->root, name);
    return patterns->matches;
}

// A `**` that stood for no segments must not leave its dot behind.
static void add_without_empty_segments(Text *text, Substring span) {
    for (size_t i = 0; i < span.length; i++)
        if (span.text[i] != '.' || (text->count && text->at[text->count - 1] != '.'))
            text_char(text, span.text[i]);
}

const char *pattern_fill(Arena *arena, const char *text, const Match *match) {
    Text filled = {.arena = arena};
    for (size_t star = 0; *text; text += strspn(text, "*")) {
        size_t length = strcspn(text, "*");
        add_without_empty_segments(&filled, (Substring){text, length});
        text += length;
        if (*text && star == match->star_count)
            return NULL;
        if (*text)
            add_without_empty_segments(&filled, match->stars[star++]);
    }
    if (filled.count && filled.at[filled.count - 1] == '.')
        filled.at[--filled.count] = '\0';
    return text_string(&filled);
}
