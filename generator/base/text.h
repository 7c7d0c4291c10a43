// Text that is built in memory and printed afterwards. Start from `Text text = {.arena = arena}`.
#pragma once

#include "base/arena.h"

#include <stdint.h>
#include <string.h>

typedef struct Text {
    Arena *arena;
    char *at;
    size_t count, capacity;
} Text;

// Leaves room for `count` more bytes and a NUL.
void text_reserve(Text *text, size_t count);

// These are inline because most of what is added is a short literal, which then needs no call.
static inline void text_bytes(Text *text, const char *bytes, size_t count) {
    if (text->count + count >= text->capacity)
        text_reserve(text, count);
    char *end = text->at + text->count;
    text->count += count;
    if (count)
        memcpy(end, bytes, count);
    end[count] = '\0';
}

static inline void text_add(Text *text, const char *string) {
    text_bytes(text, string, strlen(string));
}

static inline void text_char(Text *text, char c) {
    text_bytes(text, &c, 1);
}

void text_int(Text *text, int64_t number);
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);

// `[8, 2048]`
void text_int_list(Text *text, const int64_t *numbers, size_t count);

// What has been added so far, ended by a NUL.
const char *text_string(const Text *text);
