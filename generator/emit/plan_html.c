#include "emit/plan_html.h"

#include "emit/bands.h"
#include "emit/c/template.h"
#include "emit/json.h"
#include "emit/plan_folds.h"
#include "emit/plan_json.h"
#include "emit/shards.h"

#include <string.h>

extern const char template_report_html[], template_report_css[], template_report_base_js[],
    template_report_charts_js[], template_report_holders_js[], template_report_graph_js[],
    template_report_page_js[];

// The long lists are rows without keys, which refer to each other by index; report_base.js names
// their columns.
typedef struct Data {
    Text *out;
    const Plan *plan;
    Map layout_indices;
    VEC(const Layout *) layouts;
} Data;

static void start_list(Text *out, const char *key) {
    json_key(out, key);
    text_char(out, '[');
}

static void start_row(Text *out) {
    json_next_line(out, 0);
    text_char(out, '[');
}

static void add_number(Text *out, int64_t number) {
    json_next(out);
    text_int(out, number);
}

static void add_string(Text *out, const char *string) {
    json_next(out);
    json_quoted(out, string);
}

static int64_t layout_index(Data *data, const Layout *layout) {
    Arena *arena = data->out->arena;
    void **slot = map_slot(arena, &data->layout_indices, &layout, sizeof layout);
    if (!*slot) {
        *slot = arena_copy(arena, &data->layouts.count, sizeof(size_t));
        PUSH(arena, data->layouts, layout);
    }
    return (int64_t) * (size_t *)*slot;
}

static void write_tensors(Data *data) {
    Text *out = data->out;
    start_list(out, "tensors");
    EACH (tensor, data->plan->graph->tensors) {
        start_row(out);
        add_string(out, (*tensor)->name);
        add_string(out, role_name((*tensor)->role));
        add_string(out, sg_dtype_name((*tensor)->dtype));
        add_number(out, (int64_t)data->plan->homes[(*tensor)->index]->index);
        json_next(out);
        json_quoted_list(out, &(*tensor)->aliases);
        text_char(out, ']');
    }
    text_char(out, ']');
    start_list(out, "copies");
    EACH (copy, data->plan->copies) {
        json_next(out);
        int64_t row[] = {(int64_t)(*copy)->tensor->index, layout_index(data, (*copy)->layout)};
        text_int_list(out, row, COUNT_OF(row));
    }
    text_char(out, ']');
}

static void add_copies(Text *out, Copy *const *copies, int count) {
    text_add(out, ", [");
    for (int i = 0; i < count; i++)
        add_number(out, (int64_t)copies[i]->index);
    text_char(out, ']');
}

static void write_step(Text *out, const Step *step) {
    start_row(out);
    add_string(out, step->id);
    add_string(out, step->move ? move_kind_name(step->move->kind) : step->op->call->op_name);
    add_number(out, step->phase == PHASE_BACKWARD);
    add_copies(out, step->inputs, step->input_count);
    add_copies(out, step->outputs, step->output_count);
    add_number(out, step->live_bytes);
    if (step->move) {
        add_string(out, axes_text(out->arena, step->move->from->mesh, step->move->axes));
        add_number(out, step->move->bytes);
        add_string(out, step->reason);
    }
    text_char(out, ']');
}

static void write_folds(Text *out, const Plan *plan) {
    start_list(out, "foldedTensors");
    Folds tensors = fold_tensors(out->arena, plan);
    EACH (fold, tensors) {
        start_row(out);
        add_string(out, fold_name(out->arena, fold));
        add_number(out, (int64_t)((const Copy *)fold->item)->index);
        text_char(out, ']');
    }
    text_char(out, ']');
    start_list(out, "collectives");
    Folds collectives = fold_collectives(out->arena, plan);
    EACH (fold, collectives) {
        const Step *step = fold->item;
        json_next_line(out, 0);
        text_char(out, '{');
        json_string_member(out, "name", fold_name(out->arena, fold));
        json_int_member(out, "step", (int64_t)step->index);
        json_int_member(out, "count", fold->count);
        json_real_member(out, "seconds", fold->weight);
        json_string_member(out, "reason", fold_text(out->arena, fold, step->reason));
        text_char(out, '}');
    }
    text_char(out, ']');
}

static void write_traffic(Text *out, const Plan *plan) {
    start_list(out, "traffic");
    Traffics traffics = traffic_by_axes(out->arena, plan);
    EACH (traffic, traffics) {
        json_next_line(out, 0);
        text_char(out, '{');
        json_string_member(out, "over", axes_text(out->arena, &plan->graph->mesh, traffic->axes));
        json_int_member(out, "bytes", traffic->bytes);
        json_real_member(out, "seconds", traffic->seconds);
        text_add(out, ", \"kinds\": {");
        for (MoveKind kind = MOVE_SLICE; kind <= MOVE_EXCHANGE; kind++)
            if (traffic->bytes_by_kind[kind])
                json_int_member(out, move_kind_name(kind), traffic->bytes_by_kind[kind]);
        text_add(out, "}}");
    }
    text_char(out, ']');
}

static bool same_bands(BandList a, BandList b) {
    return a.count == b.count && memcmp(a.at, b.at, a.count * sizeof *a.at) == 0;
}

// Each row is a number of consecutive shards, and then the bands that they hold.
static void write_holders(Text *out, const Bands *bands, int count) {
    start_list(out, "shards");
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && same_bands(bands->held[end], bands->held[first]))
            end++;
        json_next(out);
        text_char(out, '[');
        add_number(out, end - first);
        EACH (band, bands->held[first])
            add_number(out, *band);
        text_char(out, ']');
    }
    text_char(out, ']');
}

static void write_dim(Text *out, const Layout *layout, int dim, int64_t smallest) {
    Bands bands = bands_of(out->arena, layout, dim, MOST_BANDS);
    json_next(out);
    text_char(out, '{');
    json_int_member(out, "size", layout->shape->dims[dim]);
    json_int_member(out, "largest", layout->local_dims[dim]);
    json_int_member(out, "smallest", smallest);
    json_int_member(out, "axes", layout_axes_on(layout, dim));
    json_int_member(out, "elided", bands.elided);
    start_list(out, "ends");
    EACH (band, bands)
        add_number(out, band->end);
    text_char(out, ']');
    write_holders(out, &bands, shard_count(layout, dim));
    text_char(out, '}');
}

static void write_layouts(const Data *data) {
    Text *out = data->out;
    Speller speller = {.arena = out->arena};
    start_list(out, "layouts");
    EACH (layout, data->layouts) {
        int64_t smallest[SG_MAX_DIMS];
        layout_balance(*layout, smallest);
        json_next_line(out, 0);
        text_char(out, '{');
        layout_member(out, &speller, "placements", *layout);
        start_list(out, "dims");
        for (int dim = 0; dim < (*layout)->shape->dim_count; dim++)
            write_dim(out, *layout, dim, smallest[dim]);
        text_add(out, "]}");
    }
    text_char(out, ']');
}

static void write_data(Text *out, const Plan *plan, const Diag *diag) {
    Data data = {.out = out, .plan = plan};
    text_char(out, '{');
    graph_members(out, plan->graph);
    json_key(out, "totals");
    totals_json(out, &plan->totals);
    json_int_member(out, "memoryLimit", plan->graph->hardware.memory);
    json_key(out, "warnings");
    warnings_json(out, diag);
    write_tensors(&data);
    write_layouts(&data);
    start_list(out, "steps");
    EACH (step, plan->steps)
        write_step(out, *step);
    text_char(out, ']');
    write_folds(out, plan);
    write_traffic(out, plan);
    text_char(out, '}');
}

void plan_html(Text *out, const Plan *plan, const Diag *diag) {
    Text data = {.arena = out->arena};
    write_data(&data, plan, diag);
    const Slot slots[] = {
        {"name", plan->graph->name}, // a C identifier
        {"style", template_report_css},
        {"data", data.at},
        {"base", template_report_base_js},
        {"charts", template_report_charts_js},
        {"holders", template_report_holders_js},
        {"graph", template_report_graph_js},
        {"page", template_report_page_js},
    };
    template_fill(out, template_report_html, slots, COUNT_OF(slots));
}
