// One series from each dimension makes a patch.
#include "region.h"

#include "numbers.h"
#include "series.h"

void sg_region_init(Region *region, const Holding *from, const Holding *to) {
    *region = (Region){.from = from, .to = to, .numel = 1};
    for (int dim = 0; dim < from->dim_count && region->numel; dim++) {
        Walk walk;
        sg_walk_init(&walk, region, dim, DIRECT, (sg_range){0, INT64_MAX});
        while (sg_walk_next(&walk).length)
            ;
        region->counts[dim] = walk.passed;
        region->numel *= walk.passed;
    }
}

// The outermost dimension that is cut to within an eighth, or else the longest.
static int dim_to_slice(const Region *region, int count) {
    int longest = 0;
    for (int dim = 0; dim < region->from->dim_count; dim++) {
        if (region->counts[dim] % count == 0 || region->counts[dim] / count >= 8)
            return dim;
        longest = region->counts[dim] > region->counts[longest] ? dim : longest;
    }
    return longest;
}

void sg_region_slice(Region *region, int index, int count) {
    if (!region->numel || count == 1)
        return;
    int dim = dim_to_slice(region, count);
    int64_t whole = region->counts[dim], each = whole / count, extra = whole % count;
    region->skipped[dim] = index * each + least(index, extra);
    region->counts[dim] = each + (index < extra);
    region->numel = region->numel / whole * region->counts[dim];
}

typedef struct Cover {
    const Region *region;
    Way way;
    int64_t element_size;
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
    int64_t target = 0, source = 0;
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

static bool cover_from(Cover *cover, int dim) {
    const Region *region = cover->region;
    if (dim == region->from->dim_count)
        return visit_series(cover);
    Walk walk;
    sg_range wanted = {region->skipped[dim], region->skipped[dim] + region->counts[dim]};
    sg_walk_init(&walk, region, dim, cover->way, wanted);
    while ((cover->series[dim] = sg_walk_next(&walk)).length)
        if (!cover_from(cover, dim + 1))
            return false;
    return true;
}

bool sg_region_each_patch(const Region *region, Way way, size_t element_size, PatchFn *visit,
                          void *user) {
    Cover cover = {.region = region,
                   .way = way,
                   .element_size = (int64_t)element_size,
                   .visit = visit,
                   .user = user};
    return !region->numel || cover_from(&cover, 0);
}

bool sg_copy_patch(void *copier, const Patch *patch) {
    const Copier *to = copier;
    sg_box box = patch->box;
    box.target = (char *)to->target + patch->target;
    box.source = (const char *)to->source + patch->source;
    to->device->copy(to->self, &box);
    return true;
}
