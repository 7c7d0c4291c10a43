// Each part is a box within the whole tensor. Along each dimension, a shard's indices increase, so
// those inside the box are one range of its own. The copy walks the runs of those ranges, and so
// never touches a part that is all another rank's, as most experts are.
#include "copy.h"

#include "numbers.h"
#include "shardgen/convert.h"
#include "store.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct PartCopy {
    const sg_operand *shard;
    sg_indices held[SG_MAX_DIMS];
    sg_stored_part part;
    sg_scale scale;
    int64_t start[SG_MAX_DIMS];  // of the part, in the whole
    sg_range local[SG_MAX_DIMS]; // of the part, in the shard
    int64_t from_strides[SG_MAX_DIMS], to_strides[SG_MAX_DIMS];
    int last; // the dimensions after it are whole, in the part and in the shard
} PartCopy;

static void copy_elements(const PartCopy *copy, void *to, int64_t from, int64_t count) {
    const sg_stored *stored = copy->part.stored;
    if (copy->scale.stored)
        sg_scale_convert(to, copy->shard->dtype, &copy->scale, from, count);
    else
        sg_convert(to, copy->shard->dtype,
                   (const char *)stored->data + (size_t)from * sg_dtype_size(stored->dtype),
                   stored->dtype, (size_t)count);
}

enum { TILE_LINES = 32, TILE_LINE_BYTES = 512 };

static inline void copy_across(char *to, const char *tile, int64_t count, size_t size) {
    for (size_t i = 0; i < (size_t)count; i++)
        memcpy(to + i * size, tile + i * TILE_LINE_BYTES, size);
}

// Through a tile that stays in the cache, so that both sides move whole cache lines.
static void copy_transposed(const PartCopy *copy, char *to, int64_t from, int64_t rows,
                            int64_t columns) {
    char tile[TILE_LINES][TILE_LINE_BYTES];
    int64_t size = (int64_t)sg_dtype_size(copy->shard->dtype), most_rows = TILE_LINE_BYTES / size;
    for (int64_t row = 0; row < rows; row += most_rows)
        for (int64_t column = 0; column < columns; column += TILE_LINES) {
            int64_t height = least(most_rows, rows - row),
                    width = least(TILE_LINES, columns - column);
            for (int64_t i = 0; i < width; i++)
                copy_elements(copy, tile[i],
                              from + (column + i) * copy->from_strides[copy->last] + row, height);
            for (int64_t i = 0; i < height; i++) {
                char *target = to + ((row + i) * copy->to_strides[copy->last - 1] + column) * size;
                const char *source = (const char *)tile + i * size;
                // A constant size makes each copy one instruction.
                if (size == 1)
                    copy_across(target, source, width, 1);
                else if (size == 2)
                    copy_across(target, source, width, 2);
                else if (size == 4)
                    copy_across(target, source, width, 4);
                else
                    copy_across(target, source, width, (size_t)size);
            }
        }
}

// Of a transposed part, the last dimension is copied for a run of `rows` at once.
static void copy_box(const PartCopy *copy, int dim, int64_t from, int64_t to, int64_t rows) {
    int64_t from_stride = copy->from_strides[dim], to_stride = copy->to_strides[dim];
    for (int64_t local = copy->local[dim].start, length; local < copy->local[dim].end;
         local += length) {
        sg_range run = sg_indices_run(&copy->held[dim], local);
        length = least(run.end - run.start, copy->local[dim].end - local);
        int64_t source = from + (run.start - copy->start[dim]) * from_stride,
                target = to + local * to_stride;
        char *data = (char *)copy->shard->data + (size_t)target * sg_dtype_size(copy->shard->dtype);
        if (dim == copy->last && copy->part.is_transposed)
            copy_transposed(copy, data, source, rows, length);
        else if (dim == copy->last)
            copy_elements(copy, data, source, length * to_stride);
        else if (dim == copy->last - 1 && copy->part.is_transposed)
            copy_box(copy, dim + 1, source, target, length);
        else
            for (int64_t i = 0; i < length; i++)
                copy_box(copy, dim + 1, source + i * from_stride, target + i * to_stride, 1);
    }
}

// False if the shard has nothing of the part.
static bool find_box(PartCopy *copy) {
    const sg_operand *shard = copy->shard;
    const int64_t *shape = copy->part.shape;
    int last = shard->dim_count - 1;
    int64_t from_stride = 1, to_stride = 1;
    copy->last = copy->part.is_transposed ? last : 0;
    for (int dim = last; dim >= 0; dim--) {
        copy->local[dim] =
            (sg_range){sg_indices_below(&copy->held[dim], copy->start[dim]),
                       sg_indices_below(&copy->held[dim], copy->start[dim] + shape[dim])};
        if (copy->local[dim].start == copy->local[dim].end)
            return false;
        if (dim > copy->last && least(shape[dim], shard->shape[dim]) < shard->global_shape[dim])
            copy->last = dim;
        copy->from_strides[dim] = from_stride;
        copy->to_strides[dim] = to_stride;
        from_stride *= shape[dim];
        to_stride *= shard->shape[dim];
    }
    if (copy->part.is_transposed) {
        copy->from_strides[last] = shape[last - 1];
        copy->from_strides[last - 1] = 1;
    }
    return true;
}

void sg_copy_match(sg_matcher *matcher, const sg_match *match, const sg_operand *shard) {
    PartCopy copy = {.shard = shard};
    for (int dim = 0; dim < shard->dim_count; dim++)
        sg_operand_indices(shard, dim, &copy.held[dim]);
    for (int64_t i = 0; i < match->parts.count; i++) {
        copy.start[match->fused_dim] += copy.part.shape[match->fused_dim];
        if (i % match->joined == 0) {
            copy.start[match->fused_dim] = 0;
            copy.start[0] = i / match->joined;
        }
        copy.part = sg_part_at(&match->parts, i);
        if (!find_box(&copy))
            continue;
        copy.scale.stored = NULL;
        if (copy.part.stored->dtype != shard->dtype &&
            sg_match_scale(matcher, copy.part.stored, &copy.scale, NULL) && copy.scale.stored)
            sg_scale_resolve(matcher->checkpoint, &copy.scale, NULL);
        if (shard->dim_count)
            copy_box(&copy, 0, 0, 0, 1);
        else
            copy_elements(&copy, shard->data, 0, 1);
        sg_release_pages(matcher->checkpoint, copy.part.stored);
    }
}

void sg_release_pages(const sg_checkpoint *checkpoint, const sg_stored *stored) {
    size_t into_page = (uintptr_t)stored->data % (size_t)sysconf(_SC_PAGESIZE);
    if (checkpoint->files->mapped)
        madvise((char *)stored->data - into_page, into_page + stored->size, MADV_DONTNEED);
}
