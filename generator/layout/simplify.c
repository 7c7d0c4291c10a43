// The simplest spelling of a placement.
#include "layout/extent.h"

#include "base/numbers.h"

#include <inttypes.h>

// Whether blocks put the ends of the shards anywhere else.
static bool block_matters(int64_t size, int64_t block, int64_t ways) {
    return shard_length(size, block, ways) != ceil_div(size, ways);
}

static const char *check_copies(Layouts *layouts, int64_t copies, int axis_size) {
    if (copies >= 1 && axis_size % copies == 0)
        return NULL;
    return arena_format(layouts->arena, "copies=%" PRId64 " does not divide the axis's %d ranks",
                        copies, axis_size);
}

static const char *check_parts(Layouts *layouts, const sg_placement *cut, int axis_size,
                               Extent extent) {
    int64_t total = 0;
    for (int64_t i = 0; i < cut->pieces; i++) {
        const char *problem = check_copies(layouts, cut->parts[i].copies, axis_size);
        if (problem || cut->parts[i].size < 0)
            return problem ? problem : "a part cannot be negative";
        if (cut->reduction && cut->parts[i].copies != cut->parts[0].copies)
            return "`partial` needs the same number of copies of every part";
        total = saturating_add(total, cut->parts[i].size);
    }
    if (total == extent.largest)
        return NULL;
    return arena_format(layouts->arena,
                        "the parts add up to %" PRId64 ", where there is %" PRId64 " to split",
                        total, extent.largest);
}

static bool parts_are_chunks(const sg_part *parts, int64_t count, int64_t size) {
    for (int64_t i = 0; i + 1 < count; i++)
        if (parts[i].size != ceil_div(size, count))
            return false;
    return true;
}

// `SS` takes neither `block` nor `copies`, so pieces that need them are listed as parts.
static const char *simplify_as_parts(Layouts *layouts, sg_placement *cut, int axis_size,
                                     int64_t size) {
    sg_part parts[MOST_PARTS];
    int64_t count = cut_list_parts(cut, size, parts);
    if (count < 0)
        return arena_format(layouts->arena, "a placement has at most %d parts", MOST_PARTS);
    bool needs_block = false, same_copies = true;
    for (int64_t i = 0; i < count; i++) {
        needs_block |= block_matters(parts[i].size, cut->block, axis_size / parts[i].copies);
        same_copies &= parts[i].copies == parts[0].copies;
    }
    cut->block = needs_block ? cut->block : 1;
    cut->copies = count && same_copies ? parts[0].copies : 1;
    cut->pieces = max_of(count, 1);
    bool plain = !needs_block && same_copies && cut->copies == 1;
    bool listed = count > 1 && !(plain && parts_are_chunks(parts, count, size));
    cut->parts = listed ? parts_intern(layouts, parts, count) : NULL;
    return NULL;
}

// Drops the pieces that are empty, and a block that makes no difference.
static void simplify_pieces(sg_placement *cut, int axis_size, Extent extent) {
    int64_t size = extent.largest, ways = cut_chunks(cut, axis_size, cut->copies);
    if (cut_is_even(cut, axis_size, extent))
        cut->block = 1;
    if (!extent_is_steady(extent))
        return;
    int64_t piece = ceil_div(size, cut->pieces);
    cut->pieces = size ? ceil_div(size, piece) : 1;
    if (size && !block_matters(piece, cut->block, ways) &&
        !block_matters(size % piece, cut->block, ways))
        cut->block = 1;
}

// Sizes that are chunks of whole blocks are spelled so.
static const char *simplify_sizes(Layouts *layouts, sg_placement *cut, int axis_size,
                                  Extent extent) {
    int count = 0;
    int64_t block = 0;
    for (; cut->ends[count] >= 0; count++)
        block = gcd(block, cut->ends[count]);
    if (count != axis_size)
        return arena_format(layouts->arena, "`sizes` has %d number%s for the axis's %d rank%s",
                            count, count == 1 ? "" : "s", axis_size, axis_size == 1 ? "" : "s");
    int64_t piece = cut->ends[count - 1];
    if (saturating_mul(piece, cut->pieces) != extent.largest)
        return arena_format(layouts->arena,
                            "the sizes add up to %" PRId64 "%s, where there is %" PRId64
                            " to split",
                            saturating_mul(piece, cut->pieces),
                            cut->pieces > 1 ? " in all pieces" : "", extent.largest);
    if (!extent_is_steady(extent))
        return "`sizes` needs a dimension of one size, on every rank and at every run";
    block = max_of(block, 1);
    int64_t step = shard_length(piece, block, axis_size);
    bool chunked = cut->pieces == 1 || !block_matters(piece, block, axis_size);
    for (int i = 0; chunked && i < count; i++)
        chunked = cut->ends[i] == min_of(saturating_mul(step, i + 1), piece);
    cut->block = chunked ? block : 1;
    size_t bytes = (size_t)(count + 1) * sizeof *cut->ends;
    cut->ends = chunked ? NULL : map_intern(layouts->arena, &layouts->ends, cut->ends, bytes);
    return NULL;
}

static const char *simplify_cut(Layouts *layouts, sg_placement *cut, int axis_size, Extent extent) {
    const char *wrong = cut->ends ? simplify_sizes(layouts, cut, axis_size, extent) : NULL;
    if (wrong || cut->ends)
        return wrong;
    const char *problem = cut->parts ? check_parts(layouts, cut, axis_size, extent)
                                     : check_copies(layouts, cut->copies, axis_size);
    if (problem)
        return problem;
    if (!cut->parts)
        simplify_pieces(cut, axis_size, extent);
    bool spelled = cut->zigzag || cut->pieces == 1 || cut->copies == axis_size ||
                   (cut->block == 1 && cut->copies == 1);
    if (!cut->parts && spelled)
        return NULL;
    if (!extent_is_steady(extent))
        return "`parts` needs a dimension of one size, on every rank and at every run";
    return simplify_as_parts(layouts, cut, axis_size, extent.largest);
}

const char *placement_simplify(Layouts *layouts, sg_placement *placement, int axis_size,
                               Extent extent) {
    if (placement->routing) { // it stays as `dispatch` makes it, if its sizes add up
        sg_placement copy = *placement;
        return copy.ends ? simplify_sizes(layouts, &copy, axis_size, extent) : NULL;
    }
    if (placement->pieces) {
        placement->block = min_of(max_of(placement->block, 1), max_of(extent.largest, 1));
        placement->copies = max_of(placement->copies, 1);
        const char *problem = simplify_cut(layouts, placement, axis_size, extent);
        if (problem)
            return problem;
    }
    int held = holder_count(placement, axis_size);
    if (axis_size == 1)
        *placement = (sg_placement){0};
    else if (held < axis_size)
        *placement =
            (sg_placement){.holders = holders_intern(layouts, placement->holders, (size_t)held)};
    else if (!placement->pieces || placement->copies == axis_size)
        *placement = (sg_placement){.reduction = placement->reduction};
    else if (placement->copies == 1)
        placement->reduction = SG_COMPLETE;
    return NULL;
}
