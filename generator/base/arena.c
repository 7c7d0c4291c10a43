#include "base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// AddressSanitizer sees overruns only when each object is an allocation of its own.
#ifdef SHARDGEN_SANITIZE
enum { FIRST_BLOCK = 0, LARGEST_BLOCK = 0 };
#else
enum { FIRST_BLOCK = 1 << 14, LARGEST_BLOCK = 1 << 20 };
#endif

typedef struct Block {
    struct Block *previous;
    alignas(max_align_t) char bytes[];
} Block;

struct Arena {
    Block *blocks;
    char *next;
    size_t left, block_size;
};

static void *zeroed_or_exit(size_t size) {
    void *memory = size < PTRDIFF_MAX ? calloc(1, size) : NULL;
    if (!memory) {
        fputs("shardgen: error: out of memory [limit]\n", stderr);
        exit(2);
    }
    return memory;
}

Arena *arena_new(void) {
    Arena *arena = zeroed_or_exit(sizeof *arena);
    arena->block_size = FIRST_BLOCK;
    return arena;
}

void arena_free(Arena *arena) {
    while (arena && arena->blocks) {
        Block *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    free(arena);
}

static char *add_block(Arena *arena, size_t size) {
    Block *block = zeroed_or_exit(sizeof *block + size);
    block->previous = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes >= PTRDIFF_MAX)
        bytes = PTRDIFF_MAX;
    if (bytes >= arena->block_size / 4)
        return add_block(arena, bytes);
    bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (bytes >= arena->left) {
        arena->next = add_block(arena, arena->block_size);
        arena->left = arena->block_size;
        arena->block_size *= arena->block_size == LARGEST_BLOCK ? 1 : 2;
    }
    arena->left -= bytes;
    arena->next += bytes;
    return arena->next - bytes;
}

void *arena_copy(Arena *arena, const void *data, size_t size) {
    void *copy = arena_alloc(arena, size, 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_string(Arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_vformat(Arena *arena, const char *format, va_list args) {
    char small[256];
    va_list again;
    va_copy(again, args);
    size_t length = (size_t)vsnprintf(small, sizeof small, format, args);
    char *text = arena_alloc(arena, length + 1, 1);
    if (length < sizeof small)
        memcpy(text, small, length);
    else
        vsnprintf(text, length + 1, format, again);
    va_end(again);
    return text;
}

char *arena_format(Arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = arena_vformat(arena, format, args);
    va_end(args);
    return text;
}
