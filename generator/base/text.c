#include "base/text.h"

#include <stdio.h>
#include <string.h>

void text_reserve(Text *text, size_t count) {
    if (text->count + count < text->capacity)
        return;
    text->capacity = 2 * (text->count + count) + 32;
    char *grown = NEW_ARRAY(text->arena, char, text->capacity);
    text->at = text->count ? memcpy(grown, text->at, text->count) : grown;
}

// Tables are mostly numbers, and printf is several times slower than this.
void text_int(Text *text, int64_t number) {
    char digits[20], *end = digits + sizeof digits, *first = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--first = '-';
    text_bytes(text, first, (size_t)(end - first));
}

void text_format(Text *text, const char *format, ...) {
    for (size_t length = 64;;) {
        text_reserve(text, length);
        size_t room = text->capacity - text->count;
        va_list args;
        va_start(args, format);
        length = (size_t)vsnprintf(text->at + text->count, room, format, args);
        va_end(args);
        if (length < room) {
            text->count += length;
            return;
        }
    }
}

void text_int_list(Text *text, const int64_t *numbers, size_t count) {
    text_char(text, '[');
    for (size_t i = 0; i < count; i++) {
        text_add(text, i ? ", " : "");
        text_int(text, numbers[i]);
    }
    text_char(text, ']');
}

const char *text_string(const Text *text) {
    return text->at ? text->at : "";
}
