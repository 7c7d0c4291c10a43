#include "base/words.h"

#include <ctype.h>
#include <string.h>

static const char *trimmed(Arena *arena, const char *start, const char *end) {
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return arena_string(arena, start, (size_t)(end - start));
}

Strings split_text(Arena *arena, const char *text, char separator) {
    Strings pieces = {0};
    int depth = 0;
    bool quoted = false;
    for (const char *start = text, *c = text;; c++) {
        if (!*c || (*c == separator && !depth && !quoted)) {
            PUSH(arena, pieces, trimmed(arena, start, c));
            if (!*c)
                return pieces;
            start = c + 1;
        }
        quoted ^= *c == '\'';
        depth += (*c == '(' || *c == '[') - (*c == ')' || *c == ']');
    }
}

bool has_word(const char *words, char separator, const char *word) {
    for (const char *at = words; at; at = strchr(at, separator)) {
        at += *at == separator;
        const char *rest = after_prefix(at, word);
        if (rest && (!*rest || *rest == separator))
            return true;
    }
    return false;
}

const char *after_prefix(const char *text, const char *prefix) {
    for (; *prefix; text++, prefix++)
        if (*text != *prefix)
            return NULL;
    return text;
}
