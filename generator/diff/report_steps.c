#include "diff/report_steps.h"

#include "base/units.h"

static const char *which_text(const LockLine *line) {
    return line->cadence == SG_EACH ? "each" : line->cadence == SG_FIRST ? "the first" : "the last";
}

// The type and local shape, and whatever else differs from the other side.
static const char *buffer_text(Arena *arena, const LockLine *line, const LockLine *other) {
    const char *local = type_text(arena, line, true), *layout = line_layout_text(arena, line);
    Text text = {.arena = arena};
    text_add(&text, local);
    if (!other->layout)
        return text.at;
    if (same_text(local, type_text(arena, other, true))) {
        if (!same_dims(line->layout->shape, other->layout->shape))
            text_format(&text, " of %s", shape_text(arena, line->layout->shape));
        else if (!same_text(layout, line_layout_text(arena, other)))
            text_format(&text, " as `%s`", layout);
    }
    if (line->role != other->role)
        text_format(&text, ", %s", role_name(line->role));
    else if (!same_text(line->op, other->op))
        text_format(&text, ", from `%s`", line->op);
    if (line->is_output > other->is_output)
        text_add(&text, ", an output");
    if (*line->varies)
        text_format(&text, ", varying as %s", line->varies);
    if (*line->adjustments && !same_text(line->adjustments, other->adjustments))
        text_format(&text, ", adjusting %s", line->adjustments);
    if (line->cadence != other->cadence)
        text_format(&text, ", in %s micro-batch", which_text(line));
    return text.at;
}

static const char *interface_text(Arena *arena, const Fold *fold, const LockEntry *entry,
                                  const LockEntry *other) {
    if (!entry)
        return "absent";
    const LockLine *line = entry->line;
    if (!other || !same_text(line->bare_symbol, other->line->bare_symbol))
        return line->symbol ? quoted(arena, line->symbol) : "absent";
    if (line->same_as)
        return arena_format(arena, "a name of `%s`",
                            folded_entry_text(arena, fold, entry, line->same_as));
    return buffer_text(arena, line, other->line);
}

static void fill_interface(Table *table, const Fold *fold, const Change *change) {
    TABLE_ROW(table, interface_text(table->arena, fold, change->old, change->new),
              interface_text(table->arena, fold, change->new, change->old));
}

static const char *place_text(Arena *arena, const Fold *fold, const LockEntry *step) {
    const char *after = folded_entry_text(arena, fold, step, step->line->after);
    return *after ? arena_format(arena, "after `%s`", after) : "first";
}

static void fill_place(Table *table, const Fold *fold, const Change *change) {
    TABLE_ROW(table, place_text(table->arena, fold, change->old),
              place_text(table->arena, fold, change->new));
}

static double weigh_alike(const Fold *fold, const Change *change) {
    (void)fold, (void)change;
    return 0;
}

void describe_interface(const Report *report) {
    static const Listing names = {
        "lll", {"old", "new"}, fill_interface, weigh_tensor, .shows_layouts = true};
    static const Listing places = {
        "lll", {"old", "new"}, fill_place, weigh_alike, .shows_arguments = true};
    const Diff *diff = report->diff;
    Page *page = report->page;
    if (!diff_has(diff, CHANGE_INTERFACE))
        return;
    page_heading(page, "interface: what model code sees");
    if (diff->retargeted)
        page_line(page, "Target: `%s` → `%s`", diff->old->target ? diff->old->target : "c",
                  diff->new->target ? diff->new->target : "c");
    if (diff->renamed)
        page_line(page, "The plan `%s` is now `%s`, which renames every symbol.",
                  diff->old->job->name, diff->new->job->name);
    if (diff->header_mesh_changed)
        page_line(page, "The header's constants for the mesh change.");
    if (diff->moves_differ)
        page_line(page, "The header's list of moves changes.");
    EACH (dim, diff->dims)
        page_line(page, "Dim `%s`: %s → %s", dim->name, dim->old ? dim->old : "absent",
                  dim->new ? dim->new : "absent");
    EACH (name, diff->run_sizes) {
        const char *old = run_size_text(report->arena, diff->old, *name);
        const char *new = run_size_text(report->arena, diff->new, *name);
        page_line(page, "Run-time size `%s`: %s → %s", *name, *old ? old : "absent",
                  *new ? new : "absent");
    }
    if (diff->microbatches_changed)
        page_line(page,
                  "Micro-batches: %d → %d. The buffers of inputs and outputs hold one for each.",
                  diff->old->job->graph->microbatches, diff->new->job->graph->microbatches);
    if (!diff->old->pipeline.stages.count != !diff->new->pipeline.stages.count)
        page_line(page, "With a pipeline, a loop in model code must go pass by pass.");
    if (diff->reruns.count)
        page_line(
            page,
            "The backward pass recomputes other ops, which a loop in model code must follow.");
    if (diff->renumbered)
        page_line(page, "Names are declared in another order, which the header follows.");
    if (diff->outputs_reordered)
        page_line(page, "The outputs are listed in another order.");
    if (diff->inputs_changed)
        page_line(page, "Ops or names take other tensors: see `other inputs or arguments`.");
    if (diff->reordered.count)
        page_line(page, "Ops run in another order, which a loop in model code must follow.");
    list_changes(report, &names, &diff->interface);
    if (diff->reordered.count)
        page_heading(page, "order: %s with another predecessor",
                     count_text(report->arena, (int64_t)diff->reordered.count, "op"));
    list_changes(report, &places, &diff->reordered);
}

// Whatever differs from the other side. An op that follows another is listed under `order`.
static const char *schedule_text(Arena *arena, const Fold *fold, const LockEntry *step,
                                 const LockEntry *other_step) {
    const LockLine *line = step->line, *other = other_step->line;
    Text text = {.arena = arena};
    if (!same_text(line->reads, other->reads))
        text_format(&text, ", reads `%s`", *line->reads ? line->reads : "own");
    if (line->phase != other->phase)
        text_format(&text, ", %s", phase_name(line->phase));
    if (line->cadence != other->cadence)
        text_format(&text, ", in %s micro-batch", which_text(line));
    if (line->op)
        return text.count ? text.at + 2 : "";
    text_format(&text, ", %s", place_text(arena, fold, step));
    if (line->joins)
        text_add(&text, ", in its bucket");
    if (line->until)
        text_format(&text, ", until %s",
                    *line->until ? quoted(arena, folded_entry_text(arena, fold, step, line->until))
                                 : "the end");
    return text.at + 2;
}

static void fill_rescheduled(Table *table, const Fold *fold, const Change *change) {
    TABLE_ROW(table, schedule_text(table->arena, fold, change->old, change->new),
              schedule_text(table->arena, fold, change->new, change->old));
}

// Steps that come, go or change places take their neighbours along, which needs no telling.
void describe_rescheduled(const Report *report) {
    static const Listing listing = {
        "lll", {"old", "new"}, fill_rescheduled, weigh_alike, .shows_arguments = true};
    const Diff *diff = report->diff;
    if (!diff->rescheduled.count || diff->moves.count || diff->reruns.count ||
        diff->reordered.count)
        return;
    page_heading(report->page, "the same moves, run or read elsewhere: at %s",
                 count_text(report->arena, (int64_t)diff->rescheduled.count, "step"));
    list_changes(report, &listing, &diff->rescheduled);
}
