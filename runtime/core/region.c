// Along each dimension the common indices come in runs, and the runs in evenly spaced series. One
// series from each dimension makes a patch. All of it is worked out on the fly, in no memory.
#include "region.h"

#include "numbers.h"

// One shard's place in a walk along a dimension.
typedef struct Side {
    const Holding *holding;
    sg_range run; // what is left of it
    int64_t local;
} Side;

// Runs of one length, evenly spaced in the source and in the target. In indices.
typedef struct Series {
    int64_t source, target, length;
    int64_t count, source_step, target_step;
} Series;

typedef struct Walk {
    Side from, to;
    int dim;
    Way way;
    int64_t passed;  // common indices so far
    sg_range wanted; // by that count
    Series run;      // read ahead, like the next
    Series joined;
} Walk;

// Moves on to the first index at or after `global`. False at the end.
static bool seek(Side *side, int dim, int64_t global) {
    if (global >= side->run.end) {
        side->local = sg_indices_below(&side->holding->dims[dim], global);
        side->run = sg_holding_run(side->holding, dim, &side->local);
    } else if (global > side->run.start) {
        side->local += global - side->run.start;
        side->run.start = global;
    }
    return side->run.start < side->run.end;
}

// The next run that both sides hold; its length is 0 at the end.
static Series next_run(Walk *walk) {
    Side *from = &walk->from, *to = &walk->to;
    while (walk->passed < walk->wanted.end && from->run.start < from->run.end) {
        if (!seek(to, walk->dim, from->run.start) || !seek(from, walk->dim, to->run.start))
            break;
        if (from->run.start != to->run.start)
            continue;
        int64_t length = least(from->run.end, to->run.end) - from->run.start;
        int64_t packed = walk->passed - walk->wanted.start;
        length = least(length, packed < 0 ? -packed : walk->wanted.end - walk->passed);
        Series run = {.source = walk->way == UNPACK ? packed : from->local,
                      .target = walk->way == PACK ? packed : to->local,
                      .length = length,
                      .count = 1};
        walk->passed += length;
        seek(from, walk->dim, from->run.start + length);
        if (packed >= 0)
            return run;
    }
    walk->wanted.end = 0;
    return (Series){0};
}

// Runs that are apart in the tensor can be adjacent in both buffers.
static Series next_joined(Walk *walk) {
    Series joined = walk->run;
    while ((walk->run = next_run(walk)).length &&
           walk->run.source == joined.source + joined.length &&
           walk->run.target == joined.target + joined.length)
        joined.length += walk->run.length;
    return joined;
}

static Series next_series(Walk *walk) {
    Series series = walk->joined;
    while ((walk->joined = next_joined(walk)).length && walk->joined.length == series.length) {
        int64_t source = walk->joined.source - series.source;
        int64_t target = walk->joined.target - series.target;
        if (series.count == 1) {
            series.source_step = source;
            series.target_step = target;
        } else if (source != series.count * series.source_step ||
                   target != series.count * series.target_step) {
            break;
        }
        series.count++;
    }
    return series;
}

static void walk_init(Walk *walk, const Region *region, int dim, Way way, sg_range wanted) {
    *walk = (Walk){.from.holding = region->from,
                   .to.holding = region->to,
                   .dim = dim,
                   .way = way,
                   .wanted = wanted};
    seek(&walk->from, dim, 0);
}

void sg_region_init(Region *region, const Holding *from, const Holding *to) {
    *region = (Region){.from = from, .to = to, .numel = 1};
    for (int dim = 0; dim < from->dim_count && region->numel; dim++) {
        Walk walk;
        walk_init(&walk, region, dim, DIRECT, (sg_range){0, INT64_MAX});
        while (next_run(&walk).length)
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
    walk_init(&walk, region, dim, cover->way, wanted);
    walk.run = next_run(&walk);
    walk.joined = next_joined(&walk);
    while ((cover->series[dim] = next_series(&walk)).length)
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
