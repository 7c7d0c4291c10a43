// Dynamic storage allocation, by best fit. A sweep through time puts each buffer, as its life
// starts, in the smallest gap that holds it, and raises the ceiling if none does. Gaps are kept in
// bins by size, so a sweep takes time in proportion to the buffers.
//
// No sweep is always best. Take buffers a and b of 1 unit and c of 2, with these lives:
//
//     moment  0 1 2
//     a       x x .      Forward, b goes above a. The gap that a leaves is too small for c, which
//     b       . x x      goes above b: 4 units. Backward, b and c come first, and a goes where c
//     c       . . x      was: 3 units, which is the most that is ever live.
//
// So up to four are tried, until one comes close to that bound: forward and backward, with buffers
// at the bottom of their gaps, and then at either end.
#include "arena.h"

#include "numbers.h"

#include <limits.h>

enum { BIN_COUNT = 64 * 4, BIN_TRIES = 16 };

// A buffer in use, and the gap above it.
typedef struct Block {
    size_t offset, end, gap;
    int death;
    struct Block *below, *above;
    struct Block *next_in_bin, **link_in_bin;
    struct Block *next_starting, *next_ending;
} Block;

typedef struct Heap {
    Block floor, ceiling;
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

static void join(Heap *heap, Block *below, Block *above) {
    below->above = above;
    above->below = below;
    set_gap(heap, below, above->offset - below->end);
}

// The block to go above. When no gap fits, the ceiling rises.
static Block *make_room(Heap *heap, size_t bytes) {
    Block *best = NULL;
    for (int bin = bin_of(bytes); !best && bin < BIN_COUNT; bin++) {
        Block *block = heap->bins[bin];
        for (int tries = 0; block && tries < BIN_TRIES; block = block->next_in_bin, tries++)
            if (block->gap >= bytes && (!best || block->gap < best->gap ||
                                        (block->gap == best->gap && block->end < best->end)))
                best = block;
    }
    best = best ? best : heap->ceiling.below;
    if (best->gap < bytes)
        heap->ceiling.offset = size_sum(best->end, bytes);
    return best;
}

// Beside the neighbour that lives longer, a block leaves a larger gap when the other one goes.
static void place(Heap *heap, Block *block, size_t bytes, bool two_sided) {
    Block *below = make_room(heap, bytes), *above = below->above;
    bool goes_high = two_sided && above->death > below->death;
    block->offset = goes_high ? above->offset - bytes : below->end;
    block->end = size_sum(block->offset, bytes);
    join(heap, below, block);
    join(heap, block, above);
}

static void release(Heap *heap, Block *block) {
    set_gap(heap, block, 0);
    join(heap, block->below, block->above);
}

typedef struct Moment {
    Block *starting, *ending;
} Moment;

typedef struct Timeline {
    const Lifetime *lives;
    Block *blocks;
    Moment *moments;
    int duration;
    size_t peak;
} Timeline;

static size_t size_of(const Timeline *timeline, const Block *block) {
    return aligned(timeline->lives[block - timeline->blocks].bytes);
}

static size_t sweep(const Timeline *timeline, bool backward, bool two_sided) {
    Heap heap = {.floor.death = INT_MAX,
                 .ceiling = {.offset = two_sided ? timeline->peak : 0, .death = INT_MAX}};
    join(&heap, &heap.floor, &heap.ceiling);
    for (int i = 0; i < timeline->duration; i++) {
        Moment now = timeline->moments[backward ? timeline->duration - 1 - i : i];
        for (Block *block = backward ? now.ending : now.starting; block;
             block = backward ? block->next_ending : block->next_starting) {
            const Lifetime *life = &timeline->lives[block - timeline->blocks];
            block->death = backward ? -life->first : life->last;
            place(&heap, block, size_of(timeline, block), two_sided);
        }
        for (Block *block = backward ? now.starting : now.ending; block;
             block = backward ? block->next_starting : block->next_ending)
            release(&heap, block);
    }
    return heap.ceiling.offset;
}

static void chart(Timeline *timeline, int count) {
    for (int i = count - 1; i >= 0; i--) {
        const Lifetime *life = &timeline->lives[i];
        Block *block = &timeline->blocks[i];
        if (!life->bytes)
            continue;
        block->next_starting = timeline->moments[life->first].starting;
        block->next_ending = timeline->moments[life->last].ending;
        timeline->moments[life->first].starting = timeline->moments[life->last].ending = block;
    }
    size_t live = 0;
    for (const Moment *now = timeline->moments; now < timeline->moments + timeline->duration;
         now++) {
        for (const Block *block = now->starting; block; block = block->next_starting)
            live = size_sum(live, size_of(timeline, block));
        timeline->peak = live > timeline->peak ? live : timeline->peak;
        for (const Block *block = now->ending; block; block = block->next_ending)
            live -= size_of(timeline, block);
    }
}

bool sg_arena_pack(Lifetime *lives, int count, int duration, Pool *scratch, size_t *arena_bytes) {
    Timeline timeline = {lives, TAKE(scratch, Block, count), TAKE(scratch, Moment, duration),
                         duration, 0};
    if (!timeline.blocks || !timeline.moments)
        return false;
    chart(&timeline, count);
    *arena_bytes = SIZE_MAX;
    for (int kind = 0; kind < 4 && *arena_bytes - timeline.peak > timeline.peak / 256; kind++) {
        size_t height = sweep(&timeline, kind % 2, kind / 2);
        if (height >= *arena_bytes)
            continue;
        *arena_bytes = height;
        for (int i = 0; i < count; i++)
            lives[i].offset = lives[i].bytes ? timeline.blocks[i].offset : lives[i].offset;
    }
    return true;
}
