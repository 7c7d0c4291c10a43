// A fused dimension is taken apart in one of two ways, and either needs no move:
//
//     one after another   q = qkv[:32] of S(parts=(32,8,8))   is the first piece, and so plain S
//     interleaved         up = gate_up[1::2] of S             is plain S, if the shards are of
//     pairs
#include "shard/sliced.h"

static bool cut_of_pieces(const Split *split, int64_t size, sg_range taken, sg_placement *cut) {
    sg_part pieces[MOST_PARTS];
    int64_t count = cut_list_parts(cut, size, pieces), first = 0, at = 0;
    while (first < count && at < taken.start)
        at += pieces[first++].size;
    int64_t end = first, start = at;
    while (end < count && at < taken.end)
        at += pieces[end++].size;
    if (start != taken.start || at != taken.end || end == first)
        return false;
    *cut = (sg_placement){end - first, cut->block, 1, .parts = &pieces[first]};
    return !placement_simplify(split->layouts, cut, split->axis_size, extent_of(at - start, NULL));
}

bool cut_of_slice(const Split *split, const TiedDim *slice, sg_placement *cut) {
    const FactorState *whole = &split->factors[slice->factor];
    int64_t size = split->rule->factors.at[slice->factor].size;
    int64_t length = split->rule->ports.at[slice->port].shape->dims[slice->dim];
    *cut = whole->cut;
    if (whole->extent.grain != size || cut_is_irregular(cut))
        return false;
    if (slice->step == 1)
        return cut_of_pieces(split, size, (sg_range){slice->first, slice->first + length}, cut);
    if (cut->pieces > 1 || cut->parts || size % slice->step || length != size / slice->step)
        return false;
    cut->block = shard_length(size, cut->block, split->axis_size / cut->copies);
    if (cut->block % slice->step)
        return false;
    cut->block /= slice->step;
    return !placement_simplify(split->layouts, cut, split->axis_size, extent_of(length, NULL));
}
