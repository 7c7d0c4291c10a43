#include "report/bands.h"

#include "base/numbers.h"
#include "layout/shards.h"

#include <stdlib.h>
#include <string.h>

// The lowest few indices at which a band ends, in order.
typedef struct Ends {
    int64_t at[MOST_BANDS + 1];
    int count, most;
} Ends;

// False when `end`, and so anything above it, is too high to keep.
static bool offer_end(Ends *ends, int64_t end) {
    int place = ends->count;
    while (place > 0 && ends->at[place - 1] > end)
        place--;
    if (place == ends->most)
        return false;
    if (end > 0 && (place == 0 || ends->at[place - 1] != end)) {
        memmove(&ends->at[place + 1], &ends->at[place], (size_t)(ends->count - place) * sizeof end);
        ends->at[place] = end;
        ends->count += ends->count < ends->most;
    }
    return true;
}

static void offer_runs(Ends *ends, const sg_indices *held) {
    for (int64_t local = 0; local < held->count;) {
        sg_range run = sg_indices_run(held, local);
        if (!offer_end(ends, run.start) || !offer_end(ends, run.end))
            return;
        local += run.end - run.start;
    }
}

// The highest index below `size` at which this shard starts or stops holding.
static int64_t last_change(const sg_indices *held, int64_t size) {
    int64_t end = held->count ? sg_indices_global(held, held->count - 1) + 1 : 0;
    if (end < size)
        return end;
    int64_t low = 0, high = held->count - 1;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (sg_indices_global(held, middle) == size - (held->count - middle))
            high = middle;
        else
            low = middle + 1;
    }
    return size - (held->count - low);
}

static void cut_bands(Bands *bands, const Layout *layout, int dim, int most) {
    int64_t size = layout->shape->dims[dim], last_start = 0;
    Ends ends = {.most = most};
    for (int shard = 0, count = shard_count(layout, dim); shard < count; shard++) {
        sg_indices held = shard_indices(layout, dim, shard);
        offer_runs(&ends, &held);
        last_start = max_of(last_start, last_change(&held, size));
    }
    bands->elided = ends.count == most && ends.at[most - 1] < size ? most - 2 : -1;
    if (bands->elided >= 0) {
        ends.at[most - 2] = last_start;
        ends.at[most - 1] = size;
    }
    bands->count = ends.count;
    for (int i = 0; i < ends.count; i++)
        bands->at[i] = (sg_range){i ? ends.at[i - 1] : 0, ends.at[i]};
}

static int compare_to_band(const void *key, const void *element) {
    int64_t index = *(const int64_t *)key;
    const sg_range *band = element;
    return (index >= band->end) - (index < band->start);
}

// Jumps from each index held to the end of its band.
static BandList bands_held(Arena *arena, const Bands *bands, const sg_indices *held) {
    int list[MOST_BANDS];
    size_t count = 0;
    for (int64_t local = 0; local < held->count;) {
        int64_t index = sg_indices_global(held, local);
        const sg_range *band =
            bsearch(&index, bands->at, (size_t)bands->count, sizeof *band, compare_to_band);
        list[count++] = (int)(band - bands->at);
        local = sg_indices_below(held, band->end);
    }
    return (BandList){arena_copy(arena, list, count * sizeof *list), count};
}

Bands bands_of(Arena *arena, const Layout *layout, int dim, int most) {
    int count = shard_count(layout, dim);
    Bands bands = {.held = NEW_ARRAY(arena, BandList, count)};
    cut_bands(&bands, layout, dim, most);
    for (int shard = 0; shard < count; shard++) {
        sg_indices held = shard_indices(layout, dim, shard);
        bands.held[shard] = bands_held(arena, &bands, &held);
    }
    return bands;
}
