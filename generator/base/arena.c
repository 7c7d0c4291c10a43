// For anonymous mappings and huge pages.
#define _DEFAULT_SOURCE // NOLINT(bugprone-reserved-identifier)

#include "base/arena.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { FIRST_BLOCK = 1 << 14, HUGE_PAGE = 2 << 20 };

// AddressSanitizer sees overruns only when each object is an allocation of its own.
#ifdef SHARDGEN_SANITIZE
static const bool SHARES_BLOCKS = false;
#else
static const bool SHARES_BLOCKS = true;
#endif

typedef struct Chunk {
    struct Chunk *previous;
    size_t mapped; // its size, if it came from mmap
    alignas(max_align_t) char bytes[];
} Chunk;

// A call of arena_try().
typedef struct ArenaAttempt {
    jmp_buf escape;
    Arena *newest;
} ArenaAttempt;

struct Arena {
    Chunk *blocks, *current; // `next` points into the current one
    char *next;
    size_t left, block_size;
    void (*release)(void *resource);
    void *resource;

    // A function, so that what never calls arena_new() links no way to end the process.
    void (*give_up)(ArenaAttempt *attempt);
    ArenaAttempt *attempt;
    Arena *older; // of the same attempt
};

void out_of_memory(const Arena *arena) {
    arena->give_up(arena->attempt);
    __builtin_unreachable();
}

static void *or_give_up(const Arena *arena, void *memory) {
    if (!memory)
        out_of_memory(arena);
    return memory;
}

Arena *arena_scratch(const Arena *parent) {
    Arena *arena = or_give_up(parent, malloc(sizeof *arena));
    ArenaAttempt *attempt = parent->attempt;
    *arena = (Arena){.block_size = FIRST_BLOCK, .give_up = parent->give_up, .attempt = attempt};
    if (attempt) {
        arena->older = attempt->newest;
        attempt->newest = arena;
    }
    return arena;
}

static void end_process(ArenaAttempt *attempt) {
    (void)attempt;
    fputs("shardgen: error: out of memory [limit]\n", stderr);
    exit(2);
}

Arena *arena_new(void) {
    return arena_scratch(&(Arena){.give_up = end_process});
}

// Frees first, while the resources that are on the stack still exist.
static void unwind(ArenaAttempt *attempt) {
    while (attempt->newest)
        arena_free(attempt->newest);
    longjmp(attempt->escape, 1);
}

static void take_blocks(Arena *arena, Arena *from) {
    while (from->blocks) {
        Chunk *block = from->blocks;
        from->blocks = block->previous;
        block->previous = arena->blocks;
        arena->blocks = block;
    }
}

Arena *arena_try(void (*work)(Arena *arena, void *context), void *context) {
    ArenaAttempt attempt = {.newest = NULL};
    if (setjmp(attempt.escape))
        return NULL;
    Arena *heir = arena_scratch(&(Arena){.give_up = unwind, .attempt = &attempt});
    work(arena_scratch(heir), context);
    while (attempt.newest != heir) {
        take_blocks(heir, attempt.newest);
        arena_free(attempt.newest);
    }
    heir->attempt = NULL;
    return heir;
}

void arena_hold(Arena *arena, void (*release)(void *resource), void *resource) {
    arena->release = release;
    arena->resource = resource;
}

// All but `spared`.
static void free_blocks(Chunk *block, const Chunk *spared) {
    for (Chunk *previous; block; block = previous) {
        previous = block->previous;
        if (block != spared && block->mapped)
            munmap(block, block->mapped);
        else if (block != spared)
            free(block);
    }
}

void arena_free(Arena *arena) {
    if (!arena)
        return;
    if (arena->release)
        arena->release(arena->resource);
    if (arena->attempt) {
        Arena **link = &arena->attempt->newest;
        while (*link != arena)
            link = &(*link)->older;
        *link = arena->older;
    }
    free_blocks(arena->blocks, NULL);
    free(arena);
}

void arena_clear(Arena *arena) {
    Chunk *current = arena->current;
    free_blocks(arena->blocks, current);
    arena->blocks = current;
    if (!current)
        return;
    size_t used = (size_t)(arena->next - current->bytes);
    current->previous = NULL;
    arena->next = memset(current->bytes, 0, used);
    arena->left += used;
}

// Faulting pages in one at a time would take a third of a run, so large blocks ask for huge ones.
static Chunk *map_block(size_t size) {
    size = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    Chunk *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        return NULL;
    madvise(block, size, MADV_HUGEPAGE);
    block->mapped = size;
    return block;
}

static char *add_block(Arena *arena, size_t size) {
    size += sizeof(Chunk);
    Chunk *block =
        or_give_up(arena, SHARES_BLOCKS && size >= HUGE_PAGE ? map_block(size) : calloc(1, size));
    block->previous = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes >= PTRDIFF_MAX / 2)
        out_of_memory(arena);
    if (!SHARES_BLOCKS)
        return add_block(arena, bytes);
    bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (bytes >= arena->left) {
        // An arena that is asked for this much at once will soon want more.
        if (bytes >= HUGE_PAGE / 32)
            arena->block_size = HUGE_PAGE;
        if (bytes >= arena->block_size / 2)
            return add_block(arena, bytes);
        arena->left = arena->block_size - sizeof(Chunk);
        arena->next = add_block(arena, arena->left);
        arena->current = arena->blocks;
        arena->block_size = arena->block_size < HUGE_PAGE / 16 ? 2 * arena->block_size : HUGE_PAGE;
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
