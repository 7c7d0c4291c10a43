// One sweep through time, giving each buffer the smallest gap that fits. Gaps are kept in bins by
// size, so the whole sweep takes time in proportion to the buffers.
#include "arena.h"

#include "numbers.h"

#include <string.h>

enum { BIN_COUNT = 64 * 4, BIN_TRIES = 16 };

// A buffer in use, and the gap above it.
typedef struct Block {
    size_t offset, end, gap;
    struct Block *below, *above;
    struct Block *next_in_bin, **link_in_bin;
    struct Block *next_born, *next_dying;
} Block;

typedef struct Heap {
    Block floor, *top;
    size_t height;
    Block *bins[BIN_COUNT];
} Heap;

// Four bins for each power of two.
static int bin_of(size_t bytes) {
    int shifts = 0;
    for (; bytes >= 8; bytes >>= 1)
        shifts++;
    return shifts * 4 + (int)bytes;
}

static void set_gap(Heap *heap, Block *block, size_t gap) {
    if (block->gap) {
        *block->link_in_bin = block->next_in_bin;
        if (block->next_in_bin)
            block->next_in_bin->link_in_bin = block->link_in_bin;
    }
    block->gap = gap;
    if (!gap)
        return;
    block->link_in_bin = &heap->bins[bin_of(gap)];
    block->next_in_bin = *block->link_in_bin;
    if (block->next_in_bin)
        block->next_in_bin->link_in_bin = &block->next_in_bin;
    *block->link_in_bin = block;
}

// The block to go above. The space over the top block is the last resort.
static Block *best_fit(const Heap *heap, size_t bytes) {
    Block *best = NULL;
    for (int bin = bin_of(bytes); !best && bin < BIN_COUNT; bin++) {
        Block *block = heap->bins[bin];
        for (int tries = 0; block && tries < BIN_TRIES; block = block->next_in_bin, tries++)
            if (block->gap >= bytes && (!best || block->gap < best->gap ||
                                        (block->gap == best->gap && block->end < best->end)))
                best = block;
    }
    return best ? best : heap->top;
}

static void place(Heap *heap, Block *block, size_t bytes) {
    Block *below = best_fit(heap, bytes);
    block->offset = below->end;
    block->end = size_sum(below->end, bytes);
    block->below = below;
    block->above = below->above;
    *(below->above ? &below->above->below : &heap->top) = block;
    below->above = block;
    set_gap(heap, block, block->above ? below->gap - bytes : 0);
    set_gap(heap, below, 0);
    heap->height = block->end > heap->height ? block->end : heap->height;
}

static void release(Heap *heap, Block *block) {
    Block *below = block->below;
    below->above = block->above;
    *(block->above ? &block->above->below : &heap->top) = below;
    set_gap(heap, block, 0);
    set_gap(heap, below, block->above ? block->above->offset - below->end : 0);
}

typedef struct Moment {
    Block *born, *dying;
} Moment;

static size_t sweep(const Lifetime *lives, Block *blocks, int count, Moment *moments, int duration,
                    bool backward) {
    memset(blocks, 0, (size_t)count * sizeof *blocks);
    memset(moments, 0, (size_t)duration * sizeof *moments);
    for (int i = count - 1; i >= 0; i--) {
        if (!lives[i].bytes)
            continue;
        Moment *first = &moments[backward ? duration - 1 - lives[i].last : lives[i].first];
        Moment *last = &moments[backward ? duration - 1 - lives[i].first : lives[i].last];
        blocks[i].next_born = first->born;
        blocks[i].next_dying = last->dying;
        first->born = last->dying = &blocks[i];
    }
    Heap heap = {.top = &heap.floor};
    for (int now = 0; now < duration; now++) {
        for (Block *block = moments[now].born; block; block = block->next_born)
            place(&heap, block, aligned(lives[block - blocks].bytes));
        for (Block *block = moments[now].dying; block; block = block->next_dying)
            release(&heap, block);
    }
    return heap.height;
}

bool sg_arena_pack(Lifetime *lives, int count, int duration, Pool *scratch, size_t *arena_bytes) {
    Block *blocks = TAKE(scratch, Block, count);
    Moment *moments = TAKE(scratch, Moment, duration);
    if (!blocks || !moments)
        return false;
    *arena_bytes = SIZE_MAX;
    for (int backward = 0; backward < 2; backward++) {
        size_t height = sweep(lives, blocks, count, moments, duration, backward);
        if (height >= *arena_bytes)
            continue;
        *arena_bytes = height;
        for (int i = 0; i < count; i++)
            lives[i].offset = blocks[i].offset;
    }
    return true;
}
