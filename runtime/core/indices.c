// Which indices of a dimension a rank holds. Each query takes time in proportion to the cuts (and
// their listed parts), never to the size of the dimension or of the mesh.
#include "halo.h"
#include "numbers.h"
#include "placement.h"

typedef struct sg_cut sg_cut;

static int64_t clamp(int64_t value, sg_range range) {
    return value < range.start ? range.start : least(value, range.end);
}

static int64_t shard_step(const sg_cut *cut, int64_t size, int64_t copies) {
    int64_t block = cut->placement->block;
    int64_t chunks = cut->axis_size / copies << cut->placement->zigzag;
    return least(size, ceil_div(ceil_div(size, block), chunks) * block);
}

static sg_range chunk_of(int64_t size, int64_t step, int64_t index) {
    int64_t start = step && index <= size / step ? index * step : size;
    return (sg_range){start, start + least(step, size - start)};
}

// The cut's shard of one piece, counted from the start of that piece.
static sg_range shard_of(const sg_cut *cut, int64_t size, int64_t copies) {
    const int64_t *ends = cut->placement->ends;
    if (ends)
        return (sg_range){cut->coord ? least(ends[cut->coord - 1], size) : 0,
                          least(ends[cut->coord], size)};
    return chunk_of(size, shard_step(cut, size, copies), cut->coord / copies);
}

// What it keeps of the piece after that: nothing, unless it is a zigzag.
static sg_range mirror_of(const sg_cut *cut, int64_t size) {
    return cut->placement->zigzag
               ? chunk_of(size, shard_step(cut, size, 1), 2 * cut->axis_size - 1 - cut->coord)
               : (sg_range){size, size};
}

// How many of the indices below `index` it keeps of one piece.
static int64_t kept_of_piece(const sg_cut *cut, int64_t size, int64_t copies, int64_t index) {
    sg_range shard = shard_of(cut, size, copies), mirror = mirror_of(cut, size);
    return clamp(index, shard) - shard.start + clamp(index, mirror) - mirror.start;
}

// How many of the indices below `index` the cut keeps.
static int64_t kept_below(const sg_cut *cut, int64_t index) {
    const sg_placement *placement = cut->placement;
    int64_t kept = 0;
    if (placement->parts) {
        for (int64_t i = 0; i < placement->pieces; index -= placement->parts[i++].size)
            kept += kept_of_piece(cut, placement->parts[i].size, placement->parts[i].copies, index);
        return kept;
    }
    if (index <= 0)
        return 0;
    int64_t piece = ceil_div(cut->size, placement->pieces), before = (index - 1) / piece;
    if (before)
        kept = before * kept_of_piece(cut, piece, placement->copies, piece);
    return kept + kept_of_piece(cut, least(piece, cut->size - before * piece), placement->copies,
                                index - before * piece);
}

// What the cut keeps of one piece from the position `local` on, as indices of what it cuts.
static sg_range kept_run(const sg_cut *cut, int64_t local) {
    const sg_placement *placement = cut->placement;
    int64_t offset = 0;
    sg_range shard;
    if (placement->parts) {
        for (const sg_part *part = placement->parts;; part++) {
            shard = shard_of(cut, part->size, part->copies);
            if (local < length_of(shard))
                break;
            local -= length_of(shard);
            offset += part->size;
        }
    } else {
        int64_t piece = ceil_div(cut->size, placement->pieces), full = cut->size / piece;
        shard = shard_of(cut, piece, placement->copies);
        if (length_of(shard) == piece && full * piece == cut->size)
            return (sg_range){local, cut->size};
        int64_t each = length_of(shard) + length_of(mirror_of(cut, piece));
        int64_t before = each ? least(local / each, full) : full;
        local -= before * each;
        offset = before * piece;
        if (before == full)
            shard = shard_of(cut, piece = cut->size - offset, placement->copies);
        if (local >= length_of(shard)) {
            local -= length_of(shard);
            shard = mirror_of(cut, piece);
        }
    }
    return (sg_range){offset + shard.start + local, offset + shard.end};
}

void sg_indices_init(sg_indices *held, const sg_mesh *mesh, const sg_placement *layout,
                     const int coords[SG_MAX_AXES], int dim, int64_t size) {
    const sg_halo *halo = NULL;
    int64_t whole = size;
    held->cut_count = held->range_count = 0;
    for (int axis = 0; axis < mesh->axis_count; axis++) {
        if (layout[axis].holders && !sg_is_held(mesh, layout, coords)) {
            held->count = held->cut_count = 0;
            return;
        }
        if (!layout[axis].pieces || layout[axis].dim != dim)
            continue;
        if (layout[axis].halo && !halo)
            size = sg_halo_places(halo = layout[axis].halo, size);
        int coord = coords[axis] - layout[axis].turn;
        sg_cut *cut = &held->cuts[held->cut_count++];
        *cut = (sg_cut){&layout[axis], size, mesh->sizes[axis],
                        coord < 0 ? coord + mesh->sizes[axis] : coord};
        size = kept_below(cut, size);
    }
    held->count = size;
    if (halo)
        sg_halo_cover(held, halo, whole);
}

// A run from `local` on, though not always the longest.
static sg_range short_run(const sg_indices *held, int64_t local) {
    for (const sg_range *range = held->ranges; range < held->ranges + held->range_count;
         local -= length_of(*range++))
        if (local < length_of(*range))
            return (sg_range){range->start + local, range->end};
    int64_t count = held->count - local;
    for (int i = held->cut_count - 1; i >= 0; i--) {
        sg_range run = kept_run(&held->cuts[i], local);
        local = run.start;
        count = least(count, length_of(run));
    }
    return (sg_range){local, local + count};
}

sg_range sg_indices_run(const sg_indices *held, int64_t local) {
    sg_range run = short_run(held, local);
    while (local + length_of(run) < held->count) {
        sg_range next = short_run(held, local + length_of(run));
        if (next.start != run.end)
            break;
        run.end = next.end;
    }
    return run;
}

int64_t sg_indices_global(const sg_indices *held, int64_t local) {
    return short_run(held, local).start;
}

int64_t sg_indices_below(const sg_indices *held, int64_t global) {
    int64_t below = 0;
    for (int i = 0; i < held->range_count; i++)
        below += clamp(global, held->ranges[i]) - held->ranges[i].start;
    if (held->range_count)
        return below;
    int64_t size = held->cut_count ? held->cuts[0].size : held->count;
    global = clamp(global, (sg_range){0, size});
    for (int i = 0; i < held->cut_count; i++)
        global = kept_below(&held->cuts[i], global);
    return global;
}

int64_t sg_indices_local(const sg_indices *held, int64_t global) {
    int64_t local = sg_indices_below(held, global);
    return local < held->count && sg_indices_global(held, local) == global ? local : -1;
}

// The next coordinate at which the cut's shard of a piece changes length.
static int64_t next_change(const sg_cut *cut, int64_t size, int64_t copies) {
    if (!size)
        return cut->axis_size;
    int64_t full = size / shard_step(cut, size, copies), index = cut->coord / copies;
    return index < full ? full * copies : index == full ? (full + 1) * copies : cut->axis_size;
}

int sg_next_size_class(const sg_cut *cut) {
    const sg_placement *placement = cut->placement;
    int64_t next = cut->axis_size;
    if (placement->ends || placement->zigzag)
        return cut->coord + 1;
    if (placement->parts) {
        for (int64_t i = 0; i < placement->pieces; i++)
            next =
                least(next, next_change(cut, placement->parts[i].size, placement->parts[i].copies));
    } else if (cut->size) {
        int64_t piece = ceil_div(cut->size, placement->pieces);
        next = least(next, next_change(cut, piece, placement->copies));
        next = least(next, next_change(cut, cut->size % piece, placement->copies));
    }
    return (int)next;
}

// A later strided cut can keep more of a smaller shard, so each distinct size is followed.
static int64_t largest_from(const sg_mesh *mesh, const sg_placement *layout, int dim, int64_t size,
                            int axis) {
    while (axis < mesh->axis_count && !(layout[axis].pieces && layout[axis].dim == dim))
        axis++;
    if (axis == mesh->axis_count)
        return size;
    int64_t largest = 0;
    sg_cut cut = {&layout[axis], size, mesh->sizes[axis], 0};
    for (; cut.coord < cut.axis_size; cut.coord = sg_next_size_class(&cut)) {
        int64_t kept = kept_below(&cut, size);
        kept = kept > largest ? largest_from(mesh, layout, dim, kept, axis + 1) : 0;
        largest = kept > largest ? kept : largest;
    }
    return largest;
}

int64_t sg_largest_count(const sg_mesh *mesh, const sg_placement *layout, int dim, int64_t size) {
    return sg_halo_of(mesh, layout, dim) ? sg_halo_extent(mesh, layout, dim, size).held
                                         : largest_from(mesh, layout, dim, size, 0);
}
