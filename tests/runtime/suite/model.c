#include "model.h"

#include <stdlib.h>

void *must_allocate(int64_t count, size_t size) {
    void *data = calloc((size_t)count + 1, size);
    if (!data)
        abort();
    return data;
}

static int64_t chunk_length(int64_t size, int64_t chunks) {
    return (size + chunks - 1) / chunks;
}

static void apply_cut(Held *held, const sg_placement *cut, int axis_size, int coord) {
    int64_t kept = 0, start = 0;
    for (int64_t piece = 0; piece < cut->pieces; piece++) {
        int64_t size = cut->parts ? cut->parts[piece].size : chunk_length(held->count, cut->pieces);
        int64_t copies = cut->parts ? cut->parts[piece].copies : cut->copies;
        size = start + size > held->count ? held->count - start : size;
        int64_t chunks = axis_size / copies * (cut->zigzag ? 2 : 1);
        int64_t blocks_each = chunk_length(chunk_length(size, cut->block), chunks);
        for (int64_t i = 0; i < size; i++) {
            int64_t owner = cut->ends ? 0 : i / cut->block / blocks_each;
            while (cut->ends && i >= cut->ends[owner])
                owner++;
            if (owner == coord / copies || (cut->zigzag && owner == chunks - 1 - coord))
                held->at[kept++] = held->at[start + i];
        }
        start += size;
    }
    held->count = kept;
}

Held model_indices(const sg_mesh *mesh, const sg_placement *layout, const int *coords, int dim,
                   int64_t size) {
    Held held = {must_allocate(size, sizeof(int64_t)), size};
    for (int64_t i = 0; i < size; i++)
        held.at[i] = i;
    for (int axis = 0; axis < mesh->axis_count; axis++)
        if (layout[axis].pieces && layout[axis].dim == dim)
            apply_cut(&held, &layout[axis], mesh->sizes[axis], coords[axis]);
    return held;
}

Held model_elements(const sg_mesh *mesh, const sg_placement *layout, const int *coords,
                    const int64_t *dims, int dim_count) {
    Held outer = {must_allocate(1, sizeof(int64_t)), 1};
    for (int axis = 0; axis < mesh->axis_count; axis++) {
        const int *holder = layout[axis].holders;
        while (holder && *holder >= 0 && *holder != coords[axis])
            holder++;
        outer.count *= !holder || *holder >= 0;
    }
    for (int dim = 0; dim < dim_count; dim++) {
        Held along = model_indices(mesh, layout, coords, dim, dims[dim]);
        Held both = {must_allocate(outer.count * along.count, sizeof(int64_t)), 0};
        for (int64_t i = 0; i < outer.count; i++)
            for (int64_t j = 0; j < along.count; j++)
                both.at[both.count++] = outer.at[i] * dims[dim] + along.at[j];
        free(outer.at);
        free(along.at);
        outer = both;
    }
    return outer;
}

int model_pending_ways(const sg_mesh *mesh, const sg_placement *layout, int axis) {
    if (!layout[axis].reduction)
        return 1;
    return layout[axis].pieces ? (int)layout[axis].copies : mesh->sizes[axis];
}
