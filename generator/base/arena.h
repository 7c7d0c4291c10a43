// Memory that is freed all at once. No caller checks an allocation: running out unwinds to the
// arena_try() that the arena descends from or, without one, ends the process with status 2.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

typedef struct Arena Arena;

// For a program. Code that the planner library runs must use arena_scratch().
Arena *arena_new(void);

// Another arena, which runs out of memory as `parent` does. Either may be freed first.
Arena *arena_scratch(const Arena *parent);

void arena_free(Arena *arena);

// Runs `work` on a new arena. That and all that descend from it are for this thread alone. Returns
// what is left of them as one, which is only for arena_free() and holds no resource. NULL if memory
// ran out, which abandons `work` on the spot and frees them all.
Arena *arena_try(void (*work)(Arena *arena, void *context), void *context);

// Calls `release` when the arena is freed, so that unwinding leaks nothing from other allocators.
// An arena holds one resource, which may be on the stack.
void arena_hold(Arena *arena, void (*release)(void *resource), void *resource);

// For when another allocator fails.
_Noreturn void out_of_memory(const Arena *arena);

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
