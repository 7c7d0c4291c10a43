#include "report/layout_json.h"

#include "base/json.h"
#include "report/plan_json.h"

enum { LONGEST_LISTING = 128 << 20 };

static void write_ranges(Text *out, const sg_indices *held) {
    text_char(out, '[');
    for (int64_t local = 0; local < held->count && out->count <= LONGEST_LISTING;) {
        sg_range run = sg_indices_run(held, local);
        json_next(out);
        text_int_list(out, (int64_t[]){run.start, run.end}, 2);
        local += run.end - run.start;
    }
    text_char(out, ']');
}

static void write_rank(Text *out, const Layout *layout, int position) {
    int coords[SG_MAX_AXES];
    sg_mesh_coords(layout->mesh, position, coords);
    text_add(out, layout->shape->dim_count || layout_is_held(layout, coords) ? "[" : "[[]");
    for (int dim = 0; dim < layout->shape->dim_count; dim++) {
        sg_indices held;
        sg_indices_init(&held, layout->mesh, layout->at, coords, dim, layout->shape->dims[dim]);
        json_next(out);
        write_ranges(out, &held);
    }
    text_char(out, ']');
}

bool layout_json(Text *out, Diag *diag, const Layout *layout) {
    Speller speller = {.arena = out->arena};
    text_char(out, '{');
    layout_member(out, &speller, "layout", layout);
    json_key(out, "local_shape");
    text_add(out, spell(&speller, layout)->local);
    text_add(out, ",\n \"ranks\": [");
    for (int position = 0, size = sg_mesh_size(layout->mesh); position < size; position++) {
        json_next_line(out, 2);
        write_rank(out, layout, position);
        if (out->count > LONGEST_LISTING) {
            fail(diag, NOWHERE, TAG_LIMIT, "the ranges of every rank are over the limit of %d MiB",
                 LONGEST_LISTING >> 20);
            return diag_help(diag, "the drawing, without --format json, shortens them");
        }
    }
    text_add(out, "]}\n");
    return true;
}
