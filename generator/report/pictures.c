#include "report/pictures.h"

#include "base/json.h"
#include "base/numbers.h"
#include "layout/shards.h"
#include "report/bands.h"
#include "report/plan_json.h"

#include <string.h>

typedef struct PicturedDims {
    Text json;
    Map indices;
} PicturedDims;

static bool same_bands(BandList a, BandList b) {
    return a.count == b.count && memcmp(a.at, b.at, a.count * sizeof *a.at) == 0;
}

// Each row is a number of consecutive shards, and then the bands that they hold.
static void write_holders(Text *out, const Bands *bands, int count) {
    json_list_member(out, "shards");
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && same_bands(bands->held[end], bands->held[first]))
            end++;
        json_next(out);
        text_char(out, '[');
        json_int_item(out, end - first);
        EACH (band, bands->held[first])
            json_int_item(out, *band);
        text_char(out, ']');
    }
    text_char(out, ']');
}

static void write_dim(Text *out, const Layout *layout, int dim) {
    Arena *scratch = arena_scratch(out->arena);
    Bands bands = bands_of(scratch, layout, dim, MOST_BANDS);
    json_next_line(out, 0);
    text_char(out, '{');
    json_int_member(out, "size", layout->shape->dims[dim]);
    json_int_member(out, "largest", layout->local_dims[dim]);
    json_int_member(out, "smallest", smallest_count(layout, dim));
    json_int_member(out, "axes", layout_axes_on(layout, dim));
    json_int_member(out, "elided", bands.elided);
    json_list_member(out, "ends");
    EACH (band, bands)
        json_int_item(out, band->end);
    text_char(out, ']');
    write_holders(out, &bands, shard_count(layout, dim));
    text_char(out, '}');
    arena_free(scratch);
}

static int64_t dim_index(PicturedDims *dims, const Layout *layout, int dim) {
    struct {
        int64_t size;
        sg_placement cuts[SG_MAX_AXES];
    } key = {.size = layout->shape->dims[dim]};
    for (int axis = 0; axis < layout->mesh->axis_count; axis++) {
        if (has_bit(layout_axes_on(layout, dim), axis)) {
            key.cuts[axis] = layout->at[axis];
            key.cuts[axis].dim = 0;
        }
    }
    size_t next = dims->indices.count;
    void **slot = map_slot(dims->json.arena, &dims->indices, &key, sizeof key);
    if (!*slot) {
        *slot = arena_copy(dims->json.arena, &next, sizeof next);
        write_dim(&dims->json, layout, dim);
    }
    return (int64_t) * (size_t *)*slot;
}

void pictures_members(Text *out, const Layout *const *layouts, size_t count) {
    Speller speller = {.arena = out->arena};
    PicturedDims dims = {.json = {.arena = out->arena}};
    text_char(&dims.json, '[');
    json_list_member(out, "layouts");
    for (size_t i = 0; i < count; i++) {
        json_next_line(out, 0);
        text_char(out, '{');
        layout_member(out, &speller, "placements", layouts[i]);
        json_list_member(out, "dims");
        for (int dim = 0; dim < layouts[i]->shape->dim_count; dim++)
            json_int_item(out, dim_index(&dims, layouts[i], dim));
        text_add(out, "]}");
    }
    text_format(out, "], \"dims\": %s]", dims.json.at);
}
