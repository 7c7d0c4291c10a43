// A layout cuts in mesh order, so "cut after that later axis" has to be spelled as "cut each of
// that axis's shards". The earlier cut gets one piece for each of those shards, and the later cut
// is restated for what is then left. On dp = 2 and tp = 2, with dp inside tp:
//
//     size  tp alone        its shards  nested                              tp = 0 holds
//     8     S(0)            4, 4        [SS(0,2), S(0)]                     0:2 and 2:4
//     12    S(0, block=4)   8, 4        [S(0, parts=(8,4)), S(0, block=2)]  0:4 and 4:8
//
// Equal shards are the pieces of an `SS`. Unequal ones are listed as parts, and the later cut's
// blocks or parts shrink by the earlier one's ways.
//
// Unnesting goes back: if the pieces of each earlier cut are just the shards of a later one, scaled
// up, then that later cut is the same as one of the whole dimension. That is how gathering along dp
// is known to leave the tp shard where it is.
#include "layout/nest.h"

#include "base/numbers.h"
#include "layout/extent.h"

// The sizes of a cut's shards, piece by piece, in the order in which they lie in the dimension.
typedef struct Shards {
    int64_t count, sizes[MOST_PARTS];
} Shards;

// False when there are too many to spell.
static bool list_shards(const sg_placement *cut, int axis_size, int64_t size, Shards *shards) {
    sg_part parts[MOST_PARTS];
    sg_placement pieces = {.pieces = cut->pieces, .copies = cut->copies, .parts = cut->parts};
    int64_t count = cut_list_parts(&pieces, size, parts);
    shards->count = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t left = parts[i].size;
        int64_t step = shard_length(left, cut->block, cut_chunks(cut, axis_size, parts[i].copies));
        for (int coord = 0; left > 0; coord++) {
            int64_t shard = cut->ends ? cut_size_at(cut, coord) : min_of(step, left);
            if (shard && shards->count == MOST_PARTS)
                return false;
            if (shard)
                shards->sizes[shards->count++] = shard;
            left -= shard;
        }
    }
    return count >= 0;
}

// Of a placement as written, which has yet to be checked.
static int64_t written_ways(const sg_placement *cut, int axis_size) {
    return max_of(axis_size / max_of(cut->copies, 1), 1);
}

void placement_nest(const sg_mesh *mesh, sg_placement *placements, int axis, AxisSet first) {
    Digits digits = {0};
    int64_t shards = 1;
    for (int later = axis + 1; later < mesh->axis_count; later++) {
        const sg_placement *cut = &placements[later];
        if (!has_bit(first, later))
            continue;
        int64_t ways = written_ways(cut, mesh->sizes[later]);
        int64_t outer = digits_add(&digits, cut->pieces, ways);
        shards = max_of(shards, saturating_mul(outer, ways));
    }
    placements[axis].pieces = saturating_mul(placements[axis].pieces, shards);
}

// Restates a cut for when it gets one of `ways` shares of each of its shards.
static void shrink_cut(Layouts *layouts, sg_placement *cut, int64_t first_shard, int64_t ways) {
    if (cut->ends) {
        cut->ends = cut_scaled_ends(layouts, cut, 1, ways, INT64_MAX);
        return;
    }
    if (!cut->parts) {
        bool blocks_divide = cut->block % ways == 0;
        cut->block = blocks_divide ? cut->block / ways : ceil_div(first_shard, ways);
        return;
    }
    sg_part parts[MOST_PARTS];
    for (int64_t i = 0; i < cut->pieces; i++)
        parts[i] = (sg_part){ceil_div(cut->parts[i].size, ways), cut->parts[i].copies};
    cut->parts = parts_intern(layouts, parts, cut->pieces);
    cut->block /= gcd(cut->block, ways);
}

// Shards of unequal sizes cannot be the pieces of an `SS`, so they are listed as parts.
static const char *nest_as_parts(Layouts *layouts, sg_placement *placements, AxisSet inner,
                                 int outer, int64_t size) {
    const sg_mesh *mesh = layouts->mesh;
    Shards shards;
    if (!list_shards(&placements[outer], mesh->sizes[outer], size, &shards))
        return arena_format(layouts->arena, "`inner` would need over %d parts", MOST_PARTS);
    for (int axis = 0; axis < outer && shards.count; axis++) {
        if (!has_bit(inner, axis))
            continue;
        sg_placement *cut = &placements[axis];
        int64_t ways = written_ways(cut, mesh->sizes[axis]);
        for (int64_t i = 0; cut_is_irregular(&placements[outer]) && i < shards.count; i++)
            if (shards.sizes[i] % ways)
                return "`inner` must cut each shard of `sizes` or `zigzag` evenly";
        shrink_cut(layouts, &placements[outer], shards.sizes[0], ways);
        sg_part parts[MOST_PARTS];
        for (int64_t i = 0; i < shards.count; i++) {
            parts[i] = (sg_part){shards.sizes[i], max_of(cut->copies, 1)};
            shards.sizes[i] = ceil_div(shards.sizes[i], ways);
        }
        cut->parts = parts_intern(layouts, parts, shards.count);
        cut->pieces = shards.count;
    }
    return NULL;
}

// The cuts that the first inner axis must come after, though they follow it in the mesh.
typedef struct Outers {
    AxisSet axes;
    bool irregular; // one has parts, blocks, sizes or a zigzag
    int last;
    int64_t size; // that the last one cuts
} Outers;

// Simplifies them as if there were no inner axes: a block that does not matter there must go.
static const char *find_outers(Layouts *layouts, Extent extent, int dim, AxisSet inner,
                               sg_placement *placements, Outers *outers) {
    for (int axis = 0; axis < layouts->mesh->axis_count; axis++) {
        sg_placement cut = placements[axis];
        int ranks = layouts->mesh->sizes[axis];
        if (!cut.pieces || cut.dim != dim || has_bit(inner, axis))
            continue;
        const char *problem = placement_simplify(layouts, &cut, ranks, extent);
        if (problem)
            return problem;
        if (!cut.pieces)
            continue;
        if (axis > __builtin_ctz(inner)) {
            placements[axis] = cut;
            bool irregular = cut.parts || cut.block > 1 || cut_is_irregular(&cut);
            *outers = (Outers){outers->axes | axis_bit(axis), outers->irregular || irregular, axis,
                               extent.largest};
        }
        extent = extent_after(extent, &cut, ranks);
    }
    return NULL;
}

const char *placements_nest_inner(Layouts *layouts, const Shape *shape, int dim, AxisSet inner,
                                  sg_placement *placements) {
    Outers outers = {0};
    const char *problem =
        find_outers(layouts, extent_of_dim(shape, dim), dim, inner, placements, &outers);
    if (problem)
        return problem;
    if (outers.irregular && __builtin_popcount(outers.axes) > 1)
        return "`inner` cannot follow two later axes if one has parts, sizes, a zigzag or uneven "
               "blocks";
    if (outers.irregular && shape->varies[dim])
        return "`inner` cannot follow uneven blocks or a zigzag in a dimension that has a run-time "
               "size";
    for (int axis = outers.last - 1; axis >= 0; axis--) {
        const sg_placement *cut = &placements[axis];
        if (!has_bit(inner, axis))
            continue;
        if (cut->parts || (outers.irregular && (cut->pieces > 1 || cut_is_irregular(cut))))
            return "an `inner` cut with pieces of its own has no spelling here";
        if (!outers.irregular)
            placement_nest(layouts->mesh, placements, axis, outers.axes);
    }
    return outers.irregular ? nest_as_parts(layouts, placements, inner, outers.last, outers.size)
                            : NULL;
}

// Whether the pieces of a cut are these shards, each `scale` times as long.
static bool pieces_are(const sg_placement *cut, int64_t size, const Shards *shards, int64_t scale) {
    sg_part parts[MOST_PARTS];
    if (cut->block > 1 || cut_list_parts(cut, size, parts) != shards->count)
        return false;
    for (int64_t i = 0; i < shards->count; i++)
        if (parts[i].size != shards->sizes[i] * scale || parts[i].copies != cut->copies)
            return false;
    return true;
}

bool placement_unnest(Layouts *layouts, const Layout *layout, int axis, sg_placement *whole) {
    const sg_placement *cut = &layout->at[axis];
    const int *ranks = layout->mesh->sizes;
    AxisSet earlier = layout_axes_before(layout, axis);
    int64_t size = layout->shape->dims[cut->dim], ways = 1;
    for (int a = 0; a < axis; a++)
        ways *= has_bit(earlier, a) ? layout->ways[a] : 1;
    Shards shards;
    if (!earlier || layout->shape->varies[cut->dim] || !size || size % ways ||
        !list_shards(cut, ranks[axis], size / ways, &shards))
        return false;
    for (int64_t a = 0, scale = ways; a < axis; a++) {
        if (!has_bit(earlier, (int)a))
            continue;
        if (!pieces_are(&layout->at[a], size / ways * scale, &shards, scale))
            return false;
        scale /= layout->ways[a];
    }
    sg_part parts[MOST_PARTS];
    *whole = *cut;
    if (cut->ends) {
        whole->ends = cut_scaled_ends(layouts, cut, ways, 1, size);
    } else if (cut->zigzag) {
        if (size / ways % cut->pieces)
            return false;
    } else {
        whole->pieces = cut_list_parts(cut, size / ways, parts);
        for (int64_t i = 0; i < whole->pieces; i++)
            parts[i].size *= ways;
        whole->parts = parts;
    }
    whole->block *= ways;
    return !placement_simplify(layouts, whole, ranks[axis], extent_of(size, NULL));
}
