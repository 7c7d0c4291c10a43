#include "layout/extent.h"

#include "base/numbers.h"
#include "base/vec.h"
#include "core/halo.h"
#include "shardgen/plan.h"

Extent extent_of(int64_t size, const Formula *varies) {
    return (Extent){size, varies && size ? varies->table.grain : size};
}

int64_t cut_ways(const sg_placement *cut, int axis_size) {
    if (!cut->pieces)
        return 1;
    int64_t copies = cut->parts ? axis_size : cut->copies;
    for (int64_t i = 0; cut->parts && i < cut->pieces; i++)
        copies = min_of(copies, cut->parts[i].copies);
    return axis_size / copies;
}

const int64_t *cut_scaled_ends(Layouts *layouts, const sg_placement *cut, int64_t times,
                               int64_t over, int64_t most) {
    VEC(int64_t) sizes = {0};
    for (int64_t before = 0; cut->ends[sizes.count] >= 0;) {
        int64_t end = min_of(ceil_div(saturating_mul(cut->ends[sizes.count], times), over), most);
        PUSH(layouts->arena, sizes, end - before);
        before = end;
    }
    return sizes_intern(layouts, sizes.at, (int)sizes.count);
}

sg_placement cut_without_halo(Layouts *layouts, sg_placement cut, int64_t size) {
    VEC(int64_t) sizes = {0};
    for (int64_t before = 0; cut.halo && cut.ends && cut.ends[sizes.count] >= 0;) {
        int64_t end = sg_halo_plain_end(cut.halo, cut.ends[sizes.count], size);
        PUSH(layouts->arena, sizes, end - before);
        before = end;
    }
    cut.ends = sizes.count ? sizes_intern(layouts, sizes.at, (int)sizes.count) : cut.ends;
    cut.halo = NULL;
    return cut;
}

sg_placement cut_of_places(Layouts *layouts, sg_placement cut, const sg_halo *halo, int64_t size) {
    int64_t places = sg_halo_places(halo, size);
    VEC(int64_t) sizes = {0};
    for (int64_t before = 0; places != size && cut.ends && cut.ends[sizes.count] >= 0;) {
        int64_t index = cut.ends[sizes.count];
        int64_t end = min_of(ceil_div(saturating_mul(index, halo->divisor), halo->stride), places);
        end = index < size ? end : places;
        PUSH(layouts->arena, sizes, end - before);
        before = end;
    }
    cut.ends = sizes.count ? sizes_intern(layouts, sizes.at, (int)sizes.count) : cut.ends;
    return cut;
}

const int64_t *sizes_balanced(Layouts *layouts, int64_t count, int64_t unit, int ways,
                              int64_t groups, int ranks) {
    int64_t *sizes = NEW_ARRAY(layouts->arena, int64_t, ranks);
    for (int i = 0; i < groups * ways; i++)
        sizes[i] = (count / ways + (i % ways < count % ways)) * unit;
    return sizes_intern(layouts, sizes, ranks);
}

int copies_for(int64_t count, int ranks) {
    int copies = (int)max_of(ranks / count, 1);
    while (ranks % copies)
        copies--;
    return copies;
}

bool cut_is_disjoint(const sg_placement *cut) {
    for (int64_t i = 0; cut->parts && i < cut->pieces; i++)
        if (cut->parts[i].copies > 1)
            return false;
    return cut->pieces && cut->copies == 1;
}

int64_t shard_length(int64_t size, int64_t block, int64_t ways) {
    return min_of(size, ceil_div(ceil_div(size, block), ways) * block);
}

bool cut_is_even(const sg_placement *cut, int axis_size, Extent extent) {
    int64_t chunks = cut_chunks(cut, axis_size, cut->copies);
    int64_t unit = saturating_mul(cut->pieces, saturating_mul(cut->block, chunks));
    return !cut->parts && !cut->ends && extent.grain % unit == 0;
}

static int64_t count_at(const sg_placement *cut, int axis_size, int coord, int64_t size) {
    sg_mesh line = {.axis_count = 1, .sizes = {axis_size}};
    sg_indices held;
    sg_indices_init(&held, &line, cut, (int[SG_MAX_AXES]){coord}, cut->dim, size);
    return held.count;
}

Extent extent_after(Extent extent, const sg_placement *cut, int axis_size) {
    if (cut_is_even(cut, axis_size, extent)) {
        int64_t ways = axis_size / cut->copies;
        return (Extent){extent.largest / ways, extent.grain / ways};
    }
    if (cut->zigzag && !extent_is_steady(extent)) {
        sg_mesh line = {.axis_count = 1, .sizes = {axis_size}};
        return (Extent){sg_dim_capacity(&line, cut, cut->dim, extent.largest, true),
                        cut->pieces == 1 ? gcd(extent.grain, cut->block) : 1};
    }
    if (cut_is_irregular(cut)) {
        Extent left = {0, 0};
        for (int coord = 0; coord < axis_size; coord++) {
            int64_t count = count_at(cut, axis_size, coord, extent.largest);
            left = (Extent){max_of(left.largest, count), gcd(left.grain, count)};
        }
        return left;
    }
    // The first rank gets the most. With one piece, the others get as much, the rest or nothing.
    int64_t first = count_at(cut, axis_size, 0, extent.largest);
    if (!extent_is_steady(extent))
        return (Extent){first, cut->pieces == 1 ? gcd(extent.grain, cut->block) : 1};
    if (first == count_at(cut, axis_size, axis_size - 1, extent.largest))
        return (Extent){first, first};
    return (Extent){first, cut->pieces == 1 ? gcd(first, extent.largest) : 1};
}

int64_t cut_list_parts(const sg_placement *cut, int64_t size, sg_part parts[MOST_PARTS]) {
    int64_t count = 0, piece = ceil_div(size, cut->pieces);
    if (cut_is_irregular(cut))
        return -1;
    for (int64_t i = 0; cut->parts ? i < cut->pieces : size > 0; i++) {
        sg_part part = cut->parts ? cut->parts[i] : (sg_part){min_of(piece, size), cut->copies};
        size -= part.size;
        if (part.size && count == MOST_PARTS)
            return -1;
        if (part.size)
            parts[count++] = part;
    }
    return count;
}

bool digits_admit(const Digits *digits, int64_t pieces, int64_t ways) {
    int64_t outer = pieces;
    for (const struct Digit *digit = digits->at; digit < digits->at + digits->count; digit++) {
        if (outer < digit->outer)
            return digit->outer % saturating_mul(outer, ways) == 0;
        if (outer % digit->outer)
            return false;
        outer = saturating_mul(outer, digit->ways);
    }
    return true;
}

int64_t digits_add(Digits *digits, int64_t pieces, int64_t ways) {
    int64_t outer = pieces;
    int place = 0;
    for (; place < digits->count && outer >= digits->at[place].outer; place++)
        outer = saturating_mul(outer, digits->at[place].ways);
    for (int i = digits->count++; i > place; i--)
        digits->at[i] = digits->at[i - 1];
    digits->at[place] = (struct Digit){outer, ways};
    return outer;
}

int64_t digits_pieces_for(const Digits *digits, int64_t outer) {
    int64_t pieces = outer;
    for (int i = 0; i < digits->count; i++) {
        const struct Digit *digit = &digits->at[i];
        if (saturating_mul(digit->outer, digit->ways) <= outer && pieces % digit->ways == 0)
            pieces /= digit->ways;
    }
    return pieces;
}
