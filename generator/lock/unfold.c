#include "lock/unfold.h"

#include "base/numbered.h"
#include "base/numbers.h"

#include <string.h>

// Reads a number and what must follow it. Returns the rest, or NULL.
static const char *read_bound(const char *text, int32_t *number, const char *follower) {
    size_t length = name_read_number(text, number);
    bool followed = length && strncmp(text + length, follower, strlen(follower)) == 0;
    return followed ? text + length + strlen(follower) : NULL;
}

bool folded_name_read(Arena *arena, const char *text, FoldedName *name) {
    *name = (FoldedName){.count = 1};
    Text pattern = {.arena = arena};
    for (const char *brace; (brace = strchr(text, '{'));) {
        text_bytes(&pattern, text, (size_t)(brace - text) + 1);
        if (brace[1] == '{') {
            text_char(&pattern, '{');
            text = brace + 2;
            continue;
        }
        Span span;
        text = read_bound(brace + 1, &span.first, "..");
        text = text ? read_bound(text, &span.last, "}") : NULL;
        if (!text || span.last < span.first || name->range_count == FOLD_DEPTH)
            return false;
        text_format(&pattern, "%c}", 'i' + name->range_count);
        name->spans[name->range_count++] = span;
        name->count = saturating_mul(name->count, span.last - span.first + 1);
    }
    text_add(&pattern, text);
    name->pattern = text_string(&pattern);
    return true;
}

const char *folded_name_first(Arena *arena, const FoldedName *name, int32_t numbers[FOLD_DEPTH]) {
    for (int level = 0; level < FOLD_DEPTH; level++)
        numbers[level] = name->spans[level].first;
    Text text = {.arena = arena};
    unfold_text(&text, name->pattern, numbers, FOLD_DEPTH);
    return text_string(&text);
}

void folded_name_next(const FoldedName *name, int32_t numbers[FOLD_DEPTH]) {
    for (int level = name->range_count - 1; level >= 0; level--) {
        if (numbers[level]++ < name->spans[level].last)
            return;
        numbers[level] = name->spans[level].first;
    }
}

bool unfold_text(Text *out, const char *text, const int32_t *numbers, int count) {
    for (const char *brace; (brace = strchr(text, '{'));) {
        bool literal = brace[1] == '{';
        text_bytes(out, text, (size_t)(brace - text) + literal);
        int level = brace[1] - 'i';
        if (!literal && (level < 0 || level >= count))
            return false;
        text = brace + 2;
        if (literal)
            continue;
        int sign = (*text == '+') - (*text == '-');
        int offset = sign && text[1] >= '1' && text[1] <= '9' ? sign * (text[1] - '0') : 0;
        text += offset ? 2 : 0;
        if (*text++ != '}')
            return false;
        text_int(out, numbers[level] + offset);
    }
    text_add(out, text);
    return true;
}
