#include "lock/unfold.h"

#include "base/numbered.h"
#include "base/numbers.h"

#include <string.h>

// Reads what follows the brace of `{0..3,8}`. Returns the rest, or NULL.
static const char *read_range(Arena *arena, const char *text, FoldedName *name) {
    int64_t count = 0;
    do {
        Span run;
        size_t length = name_read_number(text, &run.first);
        run.last = run.first;
        if (length && strncmp(text + length, "..", 2) == 0)
            length = name_read_number(text += length + 2, &run.last);
        if (!length || run.last < run.first)
            return NULL;
        PUSH(arena, name->runs[name->range_count], run);
        count += run.last - run.first + 1;
        text += length + 1;
    } while (text[-1] == ',');
    name->count = saturating_mul(name->count, count);
    return text[-1] == '}' ? text : NULL;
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
        if (name->range_count == FOLD_DEPTH || !(text = read_range(arena, brace + 1, name)))
            return false;
        text_format(&pattern, "%c}", 'i' + name->range_count++);
    }
    text_add(&pattern, text);
    name->pattern = text_string(&pattern);
    return true;
}

const char *folded_name_first(Arena *arena, const FoldedName *name, int32_t numbers[FOLD_DEPTH]) {
    for (int level = 0; level < FOLD_DEPTH; level++)
        numbers[level] = level < name->range_count ? name->runs[level].at->first : 0;
    Text text = {.arena = arena};
    unfold_text(&text, name->pattern, numbers, FOLD_DEPTH);
    return text_string(&text);
}

void folded_name_next(FoldedName *name, int32_t numbers[FOLD_DEPTH]) {
    for (int level = name->range_count - 1; level >= 0; level--) {
        size_t *place = &name->places[level];
        if (numbers[level]++ < name->runs[level].at[*place].last)
            return;
        *place = (*place + 1) % name->runs[level].count;
        numbers[level] = name->runs[level].at[*place].first;
        if (*place)
            return;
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
