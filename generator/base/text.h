// Text that is built in memory and printed afterwards. Start from `Text text = {.arena = arena}`.
#pragma once

#include "base/arena.h"

#include <stdint.h>

typedef struct Text {
    Arena *arena;
    char *at;
    size_t count, capacity;
} Text;

void text_bytes(Text *text, const char *bytes, size_t count);
void text_add(Text *text, const char *string);
void text_char(Text *text, char c);
void text_int(Text *text, int64_t number);
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);

// `[8, 2048]`
void text_int_list(Text *text, const int64_t *numbers, size_t count);

// What has been added so far, ended by a NUL.
const char *text_string(const Text *text);
