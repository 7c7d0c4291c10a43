#include "base/json.h"
#include "diff/report.h"
#include "report/plan_json.h"

typedef struct DiffWriter {
    Text *out;
    Speller speller;
    const Diff *diff;
} DiffWriter;

static void write_names(Text *out, const char *key, const Changes *changes) {
    text_format(out, ",\n \"%s\": [", key);
    EACH (change, *changes)
        json_string_item(out, change_entry(change)->name);
    text_char(out, ']');
}

static void write_side(DiffWriter *writer, const char *key, const LockEntry *entry) {
    json_key(writer->out, key);
    text_add(writer->out, entry ? spell(&writer->speller, entry->line->layout)->json : "null");
}

static void write_tensors(DiffWriter *writer) {
    Text *out = writer->out;
    text_add(out, ",\n \"tensors\": {");
    EACH (change, writer->diff->tensors) {
        json_next_line(out, 2);
        json_quoted(out, change_entry(change)->name);
        text_add(out, ": {");
        write_side(writer, "old", change->old);
        write_side(writer, "new", change->new);
        text_char(out, '}');
    }
    text_char(out, '}');
}

static void write_move(DiffWriter *writer, const LockEntry *move) {
    Text *out = writer->out;
    const LockLine *line = move->line;
    json_string_member(out, "id", move->name);
    json_string_member(out, "tensor", move_tensor_name(out->arena, move->name));
    move_members(out, &writer->speller, &line->move, line->group_size);
    if (line->runs > 1)
        json_int_member(out, "runs", line->runs);
    json_string_member(out, "reason", entry_text(out->arena, move, line->reason));
}

// Those of `changes` that have the side that is wanted.
static void write_moves(DiffWriter *writer, const char *key, const Changes *changes, bool new) {
    Text *out = writer->out;
    json_list_member(out, key);
    EACH (change, *changes) {
        const LockEntry *move = new ? change->new : change->old;
        if (!move)
            continue;
        json_next_line(out, 2);
        text_char(out, '{');
        write_move(writer, move);
        if (change->old && change->new)
            json_int_member(out, "old_bytes", change->old->line->move.bytes);
        text_char(out, '}');
    }
    text_char(out, ']');
}

static void write_kinds(Text *out, const Diff *diff) {
    json_list_member(out, "changes");
    for (ChangeKind kind = 0; kind < CHANGE_KIND_COUNT; kind++) {
        if (diff_has(diff, kind))
            json_string_item(out, change_kind_name(kind));
    }
    text_char(out, ']');
}

static void write_stages(Text *out, const char *key, const LockPipeline *pipeline) {
    json_list_member(out, key);
    EACH (stage, pipeline->stages) {
        json_next_line(out, 2);
        text_char(out, '{');
        json_int_member(out, "rank", stage->rank);
        json_key(out, "holds");
        json_quoted_list(out, &stage->holds);
        text_char(out, '}');
    }
    text_char(out, ']');
}

void diff_json(Text *out, const Diff *diff) {
    DiffWriter writer = {out, {.arena = out->arena}, diff};
    text_char(out, '{');
    json_string_member(out, "checkpoint", verdict_name(diff->checkpoint.verdict));
    if (diff->checkpoint.verdict != VERDICT_INCOMPATIBLE)
        json_int_member(out, "checkpoint_bytes", diff->checkpoint.bytes);
    write_kinds(out, diff);
    text_add(out, ",\n \"mesh\": {\"old\": ");
    mesh_json(out, &diff->old->job->target->mesh);
    json_key(out, "new");
    mesh_json(out, &diff->new->job->target->mesh);
    text_char(out, '}');
    text_format(out,
                ",\n \"microbatches\": {\"old\": %d, \"new\": %d},\n \"optimizer\": {\"old\": ",
                diff->old->job->graph->microbatches, diff->new->job->graph->microbatches);
    json_quoted_list(out, &diff->old->optimizer);
    json_key(out, "new");
    json_quoted_list(out, &diff->new->optimizer);
    text_char(out, '}');
    if (diff->timetable_changed || diff->passes_changed) {
        text_add(out, ",\n \"pipeline\": {");
        write_stages(out, "old", &diff->old->pipeline);
        write_stages(out, "new", &diff->new->pipeline);
        text_char(out, '}');
    }
    Strings dims = {0};
    EACH (dim, diff->dims)
        PUSH(out->arena, dims, dim->name);
    text_add(out, ",\n \"dims\": ");
    json_quoted_list(out, &dims);
    write_names(out, "incompatible", &diff->checkpoint.conflicts);
    write_names(out, "uneven", &diff->unbalanced);
    write_names(out, "interface", &diff->interface);
    write_names(out, "reordered", &diff->reordered);
    write_names(out, "rewired", &diff->rewired);
    write_names(out, "rescheduled", &diff->rescheduled);
    write_names(out, "reruns", &diff->reruns);
    write_tensors(&writer);
    text_add(out, ",\n \"moves\": {");
    write_moves(&writer, "added", &diff->moves, true);
    write_moves(&writer, "removed", &diff->moves, false);
    write_moves(&writer, "resized", &diff->resized, true);
    text_add(out, "},\n \"totals\": {\"old\": ");
    totals_json(out, &diff->old->totals);
    json_key(out, "new");
    totals_json(out, &diff->new->totals);
    text_add(out, "}}\n");
}
