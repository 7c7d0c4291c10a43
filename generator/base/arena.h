// Memory that is freed all at once. Running out of it ends the process with status 2: it is the
// one error that is not returned, so that no caller has to check an allocation.
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

typedef struct Arena Arena;

_Noreturn void out_of_memory(void);

Arena *arena_new(void);
void arena_free(Arena *arena);

// Frees all that it holds, but keeps a block to use again: fresh pages cost far more.
void arena_clear(Arena *arena);

// Zeroed, and aligned for any type.
void *arena_alloc(Arena *arena, size_t count, size_t size);
void *arena_copy(Arena *arena, const void *data, size_t size);
char *arena_string(Arena *arena, const char *text, size_t length);
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vformat(Arena *arena, const char *format, va_list args) PRINTF_LIKE(2, 0);

#define NEW(arena, Type) ((Type *)arena_alloc(arena, 1, sizeof(Type)))
#define NEW_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, (size_t)(count), sizeof(Type)))
