#include "report/plan_json.h"

#include "base/json.h"
#include "base/numbers.h"
#include "ir/framework.h"
#include "report/stages.h"

#include <string.h>

void mesh_json(Text *out, const sg_mesh *mesh) {
    text_char(out, '{');
    for (int axis = 0; axis < mesh->axis_count; axis++) {
        json_string_item(out, mesh->names[axis]);
        text_format(out, ": %d", mesh->sizes[axis]);
    }
    text_char(out, '}');
}

void totals_json(Text *out, const Totals *totals) {
    text_char(out, '{');
    json_int_member(out, "comm_bytes", totals->comm_bytes);
    json_int_member(out, "matmul_flops", totals->matmul_flops);
    json_int_member(out, "param_bytes", totals->param_bytes);
    json_int_member(out, "peak_bytes", totals->peak_bytes);
    json_real_member(out, "seconds", totals->seconds);
    double known = 0;
    for (TimeKind kind = 0; kind < TIME_KIND_COUNT; kind++)
        known += totals->time[kind];
    if (known > 0 || totals->seconds == 0) {
        json_real_member(out, "utilization", totals->utilization);
        json_key(out, "time");
        text_char(out, '{');
        for (TimeKind kind = 0; kind < TIME_KIND_COUNT; kind++)
            json_real_member(out, time_kind_name(kind), totals->time[kind]);
        text_char(out, '}');
    }
    static const int64_t unknown[MEMORY_KIND_COUNT]; // as in a lock of format 1
    if (!totals->peak_bytes || memcmp(totals->memory, unknown, sizeof unknown) != 0) {
        json_key(out, "memory");
        text_char(out, '{');
        for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
            json_int_member(out, memory_kind_name(kind), totals->memory[kind]);
        text_char(out, '}');
    }
    text_char(out, '}');
}

static void axes_json(Text *out, const sg_mesh *mesh, AxisSet axes) {
    text_char(out, '[');
    for (int axis = 0; axis < mesh->axis_count; axis++) {
        if (has_bit(axes, axis))
            json_string_item(out, mesh->names[axis]);
    }
    text_char(out, ']');
}

void warnings_json(Text *out, const Diag *diag) {
    text_char(out, '[');
    EACH (warning, diag->list) {
        if (warning->is_note)
            continue;
        json_next_line(out, 2);
        text_char(out, '{');
        json_string_member(out, "tag", tag_name(warning->tag));
        json_string_member(out, "message", warning->message);
        json_string_member(out, "source", source_text(out->arena, warning->source));
        json_key(out, "remarks");
        json_quoted_list(out, &warning->remarks);
        text_char(out, '}');
    }
    text_char(out, ']');
}

void layout_member(Text *out, Speller *speller, const char *key, const Layout *layout) {
    json_key(out, key);
    text_add(out, spell(speller, layout)->json);
}

void move_members(Text *out, Speller *speller, const Move *move, int64_t group_size) {
    json_string_member(out, "kind", sg_move_kind_name(move->kind));
    json_key(out, "axes");
    axes_json(out, move->from->mesh, move->axes);
    json_int_member(out, "group_size", group_size);
    layout_member(out, speller, "from", move->from);
    layout_member(out, speller, "to", move->to);
    json_int_member(out, "bytes", move->bytes);
}

void route_json(Text *out, const Route *route) {
    Speller speller = {.arena = out->arena};
    text_add(out, "{\"steps\": [");
    EACH (move, *route) {
        json_next_line(out, 2);
        text_char(out, '{');
        move_members(out, &speller, move, move_group_size(move));
        text_char(out, '}');
    }
    text_add(out, "],\n \"totals\": {");
    json_int_member(out, "comm_bytes", route->bytes);
    text_add(out, "}}\n");
}

static void write_ranks(Text *out, const sg_mesh *mesh) {
    json_list_member(out, "ranks");
    for (int position = 0, size = sg_mesh_size(mesh); position < size; position++)
        json_int_item(out, mesh->ranks[position]);
    text_char(out, ']');
}

static void write_run_sizes(Text *out, const Graph *graph, const sg_mesh *mesh) {
    json_key(out, "run_sizes");
    text_char(out, '{');
    EACH (size, graph->run_sizes) {
        json_string_item(out, (*size)->name);
        text_add(out, ": {");
        json_int_member(out, "max", (*size)->max);
        json_int_member(out, "multiple_of", (*size)->multiple_of);
        json_int_member(out, "min", (*size)->min);
        if ((*size)->usual)
            json_int_member(out, "usual", (*size)->usual);
        if ((*size)->per) {
            json_key(out, "per");
            axes_json(out, mesh, (AxisSet)(*size)->per);
        }
        if ((*size)->is)
            json_string_member(out, "is", (*size)->is->table.text);
        text_char(out, '}');
    }
    text_char(out, '}');
}

void job_members(Text *out, const Job *job) {
    json_string_member(out, "name", job->name);
    if (job->framework)
        json_string_member(out, "target", job->framework->name);
    json_key(out, "mesh");
    mesh_json(out, &job->target->mesh);
    if (job->target->mesh.ranks)
        write_ranks(out, &job->target->mesh);
    if (job->graph->run_sizes.count)
        write_run_sizes(out, job->graph, &job->target->mesh);
}

static void write_tensor(Text *out, Speller *speller, const TensorValue *home) {
    const Tensor *tensor = home->tensor;
    const Spelling *spelling = spell(speller, home->layout);
    json_next_line(out, 2);
    json_quoted(out, tensor->name);
    text_add(out, ": {");
    json_string_member(out, "role", role_name(tensor->role));
    json_string_member(out, "dtype", sg_dtype_name(tensor->dtype));
    json_key(out, "shape");
    text_add(out, spelling->shape);
    json_key(out, "layout");
    text_add(out, spelling->json);
    json_key(out, "local_shape");
    text_add(out, spelling->local);
    if (tensor->checkpoint_names.count) {
        json_key(out, "checkpoint");
        json_quoted_list(out, &tensor->checkpoint_names);
    }
    if (tensor->update)
        json_string_member(out, "update", tensor->update->name);
    text_char(out, '}');
}

static void write_names(Text *out, const Graph *graph) {
    text_add(out, ",\n \"aliases\": {");
    EACH (tensor, graph->tensors) {
        EACH (alias, (*tensor)->aliases) {
            json_next_line(out, 2);
            json_quoted(out, *alias);
            text_add(out, ": ");
            json_quoted(out, (*tensor)->name);
        }
    }
    text_add(out, "},\n \"outputs\": [");
    EACH (output, graph->outputs)
        json_string_item(out, output->name);
    text_char(out, ']');
}

static void write_copies(Text *out, Speller *speller, const char *key, TensorValue *const *copies,
                         int count) {
    json_list_member(out, key);
    for (int i = 0; i < count; i++) {
        json_next(out);
        text_char(out, '{');
        json_string_member(out, "tensor", copies[i]->tensor->name);
        layout_member(out, speller, "layout", copies[i]->layout);
        text_char(out, '}');
    }
    text_char(out, ']');
}

static void write_op(Text *out, Speller *speller, const Step *step) {
    json_string_member(out, "kind", "op");
    json_string_member(out, "op", step->op->call->op_name);
    if (step_within(step))
        json_string_member(out, "within", step_within(step));
    if (step->stage_count > 1)
        json_int_member(out, "stage", step->stage);
    json_int_member(out, "matmul_flops", step->matmul_flops);
    write_copies(out, speller, "inputs", step->inputs, step->input_count);
    write_copies(out, speller, "outputs", step->outputs, step->output_count);
}

static void write_step(Text *out, Speller *speller, const Plan *plan, const Step *step,
                       const Step *bucket) {
    json_next_line(out, 2);
    text_char(out, '{');
    json_string_member(out, "id", step->id);
    if (step->op) {
        write_op(out, speller, step);
    } else {
        move_members(out, speller, step->move, move_group_size(step->move));
        json_string_member(out, "tensor", step->inputs[0]->tensor->name);
        json_string_member(out, "reason", step->reason);
    }
    if (bucket)
        json_string_member(out, "bucket", bucket->id);
    if (step->lag)
        json_int_member(out, "lag", step->lag);
    json_string_member(out, "phase", phase_name(step->phase));
    if (plan->turns.count && step->phase != PHASE_UPDATE)
        json_int_member(out, "pipeline_stage", plan->programs.at[step->program].stage);
    if (step_runs(plan, step) > 1)
        json_int_member(out, "runs", step_runs(plan, step));
    json_real_member(out, "seconds", step->seconds);
    json_int_member(out, "live_bytes", step->live_bytes);
    text_char(out, '}');
}

void plan_json(Text *out, const Plan *plan, const Diag *diag) {
    const Graph *graph = plan->graph;
    Speller speller = {.arena = out->arena};
    text_add(out, "{\"format\": 1");
    job_members(out, plan->job);
    text_add(out, ",\n \"tensors\": {");
    EACH (tensor, plan->tensors)
        write_tensor(out, &speller, plan->homes[(*tensor)->index]);
    text_char(out, '}');
    write_names(out, graph);
    text_add(out, ",\n \"warnings\": ");
    warnings_json(out, diag);
    text_add(out, ",\n \"steps\": [");
    const Step *bucket = NULL;
    EACH (step, plan->steps) {
        bool is_joined = (*step)->index + 1 < plan->steps.count && step[1]->joins;
        bucket = (*step)->joins ? bucket : is_joined ? *step : NULL;
        write_step(out, &speller, plan, *step, bucket);
    }
    text_char(out, ']');
    stages_json(out, plan);
    text_add(out, ",\n \"totals\": ");
    totals_json(out, &plan->totals);
    if (plan->gap >= 0)
        json_real_member(out, "optimality_gap", plan->gap);
    text_add(out, "}\n");
}
