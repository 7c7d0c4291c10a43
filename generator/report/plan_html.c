#include "report/plan_html.h"

#include "base/json.h"
#include "base/template.h"
#include "layout/shards.h"
#include "report/pictures.h"
#include "report/plan_folds.h"
#include "report/plan_json.h"
#include "report/stages.h"

extern const char template_report_html[], template_report_css[], template_report_base_js[],
    template_report_charts_js[], template_report_timeline_js[], template_report_holders_js[],
    template_report_graph_js[], template_report_page_js[];

// The long lists are rows without keys, which refer to each other by index; report_base.js names
// their columns.
typedef struct Data {
    Text *out;
    const Plan *plan;
    Map layout_indices;
    VEC(const Layout *) layouts;
} Data;

static void start_row(Text *out) {
    json_next_line(out, 0);
    text_char(out, '[');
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
    json_list_member(out, "tensors");
    EACH (tensor, data->plan->tensors) {
        start_row(out);
        json_string_item(out, (*tensor)->name);
        json_string_item(out, role_name((*tensor)->role));
        json_string_item(out, sg_dtype_name((*tensor)->dtype));
        json_int_item(out, (int64_t)data->plan->homes[(*tensor)->index]->index);
        json_next(out);
        json_quoted_list(out, &(*tensor)->aliases);
        text_char(out, ']');
    }
    text_char(out, ']');
    json_list_member(out, "copies");
    EACH (copy, data->plan->values) {
        json_next(out);
        int64_t row[] = {(int64_t)(*copy)->tensor->index, layout_index(data, (*copy)->layout)};
        text_int_list(out, row, COUNT_OF(row));
    }
    text_char(out, ']');
}

static void add_copies(Text *out, TensorValue *const *copies, int count) {
    text_add(out, ", [");
    for (int i = 0; i < count; i++)
        json_int_item(out, (int64_t)copies[i]->index);
    text_char(out, ']');
}

static void write_step(Text *out, const Step *step) {
    start_row(out);
    json_string_item(out, step->id);
    json_string_item(out,
                     step->move ? sg_move_kind_name(step->move->kind) : step->op->call->op_name);
    json_int_item(out, step->phase);
    json_int_item(out, step->cadence);
    json_int_item(out, step->is_rerun);
    add_copies(out, step->inputs, step->input_count);
    add_copies(out, step->outputs, step->output_count);
    json_int_item(out, step->live_bytes);
    if (step->move) {
        json_string_item(out, axes_text(out->arena, step->move->from->mesh, step->move->axes));
        json_int_item(out, step->move->bytes);
        json_string_item(out, step->reason);
        json_int_item(out, step->joins);
        json_int_item(out, step->lag);
    }
    text_char(out, ']');
}

static void write_folds(Text *out, const Plan *plan, Launches launches) {
    json_list_member(out, "foldedTensors");
    Folds tensors = fold_tensors(out->arena, plan);
    EACH (fold, tensors) {
        start_row(out);
        json_string_item(out, fold_name(out->arena, fold));
        json_int_item(out, (int64_t)((const TensorValue *)fold->item)->index);
        text_char(out, ']');
    }
    text_char(out, ']');
    json_list_member(out, "collectives");
    Staging staging = plan_staging(out->arena, plan);
    Folds collectives = fold_collectives(&staging, launches);
    EACH (fold, collectives) {
        const Launch *launch = fold->item;
        const Step *step = launch->largest;
        int64_t count = fold->count * launch->runs;
        json_next_line(out, 0);
        text_char(out, '{');
        json_string_member(out, "name", fold_label(out->arena, fold));
        json_int_member(out, "step", (int64_t)step->index);
        json_int_member(out, "moves", launch->move_count);
        json_int_member(out, "count", count);
        json_int_member(out, "bytes", saturating_mul(launch->bytes, count));
        json_real_member(out, "behind", launch->behind * (double)count);
        json_real_member(out, "seconds", fold->weight);
        json_string_member(out, "reason", fold_text(out->arena, fold, step->reason));
        text_char(out, '}');
    }
    text_char(out, ']');
}

static void write_traffic(Text *out, const Plan *plan, Launches launches) {
    json_list_member(out, "traffic");
    Traffics traffics = traffic_by_axes(out->arena, launches);
    EACH (traffic, traffics) {
        json_next_line(out, 0);
        text_char(out, '{');
        json_string_member(out, "over", axes_text(out->arena, &plan->target->mesh, traffic->axes));
        json_int_member(out, "bytes", traffic->bytes);
        json_real_member(out, "seconds", traffic->seconds);
        text_add(out, ", \"kinds\": {");
        for (sg_move_kind kind = SG_SLICE; kind <= SG_EXCHANGE; kind++)
            if (traffic->bytes_by_kind[kind])
                json_int_member(out, sg_move_kind_name(kind), traffic->bytes_by_kind[kind]);
        text_add(out, "}}");
    }
    text_char(out, ']');
}

static void write_data(Text *out, const Plan *plan, const Diag *diag) {
    Data data = {.out = out, .plan = plan};
    text_char(out, '{');
    job_members(out, plan->job);
    json_key(out, "totals");
    totals_json(out, &plan->totals);
    json_int_member(out, "memoryLimit", plan->job->constraints.memory);
    json_int_member(out, "microbatches", plan->graph->microbatches);
    json_key(out, "warnings");
    warnings_json(out, diag);
    write_tensors(&data);
    pictures_members(out, data.layouts.at, data.layouts.count);
    json_list_member(out, "steps");
    EACH (step, plan->steps)
        write_step(out, *step);
    text_char(out, ']');
    Launches launches = busiest_launches(out->arena, plan, NULL);
    write_folds(out, plan, launches);
    write_traffic(out, plan, launches);
    stages_drawing(out, plan);
    text_char(out, '}');
}

void plan_html(Text *out, const Plan *plan, const Diag *diag) {
    Text data = {.arena = out->arena};
    write_data(&data, plan, diag);
    const Slot slots[] = {
        {"name", plan->job->name}, // a C identifier
        {"style", template_report_css},
        {"data", data.at},
        {"base", template_report_base_js},
        {"charts", template_report_charts_js},
        {"timeline", template_report_timeline_js},
        {"holders", template_report_holders_js},
        {"graph", template_report_graph_js},
        {"page", template_report_page_js},
    };
    template_fill(out, template_report_html, slots, COUNT_OF(slots));
}
