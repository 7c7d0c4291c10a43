// The intersection of two shards is the product of their intersections along each dimension, and
// series.c gives each of those as a few series. One series from every dimension makes a patch: a
// strided copy with two loops for each dimension, less those that merge because they are
// contiguous.
//
// Take a 4 x 6 tensor, of which the source holds rows 0-1 and the target columns 3-5:
//
//     source  . . . a b c      target  a b c      packed  a b c d e f
//             . . . d e f              d e f
//                                      . . .
//                                      . . .
//
// Packing is one patch, of two runs of 3 elements that lie 6 apart. Unpacking is one run of 6, so a
// message can go straight there. A range of the elements is the end of a row, then whole rows, then
// the start of a row, and so on within those: 1 to 5 is `b c`, and `d e`.
#include "region.h"

#include "numbers.h"
#include "series.h"

// Adds a dimension to the offsets of a region's first and last element in one shard.
static void add_extent(sg_range *ends, int64_t size, int64_t first, int64_t last) {
    *ends = (sg_range){ends->start * size + first, ends->end * size + last};
}

void sg_region_init(Region *region, const Holding *from, const Holding *to) {
    sg_range source = {0}, target = {0};
    *region = (Region){.from = from, .to = to, .numel = from->is_held && to->is_held};
    for (int dim = 0; dim < from->dim_count && region->numel; dim++) {
        Walk walk;
        sg_walk_init(&walk, region, dim, DIRECT, (sg_range){0, INT64_MAX});
        Series first = sg_walk_next(&walk), last = first;
        for (Series next; (next = sg_walk_next(&walk)).length;)
            last = next;
        add_extent(&source, from->dims[dim].count, first.source,
                   last.source + (last.count - 1) * last.source_step + last.length - 1);
        add_extent(&target, to->dims[dim].count, first.target,
                   last.target + (last.count - 1) * last.target_step + last.length - 1);
        region->counts[dim] = walk.passed;
        region->numel *= walk.passed;
    }
    region->source_offset = source.end - source.start + 1 == region->numel ? source.start : -1;
    region->target_offset = target.end - target.start + 1 == region->numel ? target.start : -1;
}

typedef struct Cover {
    const Region *region;
    Way way;
    int64_t element_size, skipped; // the elements before the range
    PatchFn *visit;
    void *user;
    Series series[SG_MAX_DIMS];

    // The patch being made. It may have more loops than a box.
    int64_t run;
    struct sg_loop loops[2 * SG_MAX_DIMS];
    int loop_count;
} Cover;

// Adds an outer loop, merging it with what it encloses where that is contiguous.
static void enclose(Cover *cover, struct sg_loop loop) {
    struct sg_loop *inner = &cover->loops[cover->loop_count ? cover->loop_count - 1 : 0];
    if (loop.count == 1)
        return;
    if (!cover->loop_count && loop.source_stride == cover->run && loop.target_stride == cover->run)
        cover->run *= loop.count;
    else if (cover->loop_count && loop.source_stride == inner->count * inner->source_stride &&
             loop.target_stride == inner->count * inner->target_stride)
        inner->count *= loop.count;
    else
        cover->loops[cover->loop_count++] = loop;
}

static bool visit_loops(const Cover *cover, int count, int64_t target, int64_t source) {
    if (count <= SG_BOX_LOOPS) {
        Patch patch = {target, source, {.run = cover->run, .loop_count = count}};
        for (int i = 0; i < count; i++)
            patch.box.loops[i] = cover->loops[i];
        return cover->visit(cover->user, &patch);
    }
    struct sg_loop loop = cover->loops[count - 1];
    for (int64_t i = 0; i < loop.count; i++)
        if (!visit_loops(cover, count - 1, target + i * loop.target_stride,
                         source + i * loop.source_stride))
            return false;
    return true;
}

static bool visit_series(Cover *cover) {
    const Region *region = cover->region;
    int64_t target = cover->way == PACK ? -cover->skipped * cover->element_size : 0;
    int64_t source = cover->way == UNPACK ? -cover->skipped * cover->element_size : 0;
    int64_t target_stride = cover->element_size, source_stride = cover->element_size;
    cover->run = cover->element_size;
    cover->loop_count = 0;
    for (int dim = region->from->dim_count - 1; dim >= 0; dim--) {
        const Series *series = &cover->series[dim];
        enclose(cover, (struct sg_loop){series->length, target_stride, source_stride});
        enclose(cover, (struct sg_loop){series->count, series->target_step * target_stride,
                                        series->source_step * source_stride});
        target += series->target * target_stride;
        source += series->source * source_stride;
        target_stride *= cover->way == PACK ? region->counts[dim] : region->to->dims[dim].count;
        source_stride *= cover->way == UNPACK ? region->counts[dim] : region->from->dims[dim].count;
    }
    return visit_loops(cover, cover->loop_count, target, source);
}

// `elements` are among the `numel` that the region has in dimensions `dim` and later.
static bool cover_from(Cover *cover, int dim, sg_range elements, int64_t numel) {
    if (dim == cover->region->from->dim_count)
        return visit_series(cover);
    int64_t row_length = numel / cover->region->counts[dim];
    for (int64_t at = elements.start; at < elements.end;) {
        int64_t row = at / row_length, skipped = at % row_length;
        int64_t rows = skipped ? 1 : greatest(1, (elements.end - at) / row_length);
        sg_range within = {skipped, least(row_length, elements.end - row * row_length)};
        Walk walk;
        sg_walk_init(&walk, cover->region, dim, cover->way, (sg_range){row, row + rows});
        while ((cover->series[dim] = sg_walk_next(&walk)).length)
            if (!cover_from(cover, dim + 1, within, row_length))
                return false;
        at += rows * length_of(within);
    }
    return true;
}

bool sg_region_each_patch(const Region *region, sg_range elements, Way way, size_t element_size,
                          PatchFn *visit, void *user) {
    Cover cover = {.region = region,
                   .way = way,
                   .element_size = (int64_t)element_size,
                   .skipped = elements.start,
                   .visit = visit,
                   .user = user};
    return !length_of(elements) || cover_from(&cover, 0, elements, region->numel);
}

bool sg_copy_patch(void *copier, const Patch *patch) {
    const Copier *to = copier;
    sg_box box = sg_patch_box(to, patch);
    to->device->copy(to->self, &box);
    return true;
}
