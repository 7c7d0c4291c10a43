#include "diff/report_training.h"

#include "base/units.h"

#include <inttypes.h>

typedef const char *FigureText(Arena *arena, int64_t figure);

static const char *number_text(Arena *arena, int64_t number) {
    return arena_format(arena, "%" PRId64, number);
}

static void describe_changed(Page *page, const char *heading, size_t count,
                             const char *const *names, const int64_t *old, const int64_t *new,
                             FigureText *text) {
    Arena *arena = page->out->arena;
    Table table = {.arena = arena, .columns = "lrrr"};
    TABLE_ROW(&table, "", "old", "new", "change");
    size_t heading_cells = table.cells.count;
    for (size_t i = 0; i < count; i++)
        if (old[i] != new[i])
            TABLE_ROW(&table, names[i], text(arena, old[i]), text(arena, new[i]),
                      change_text(arena, (double)old[i], (double)new[i]));
    if (table.cells.count > heading_cells)
        page_heading(page, "%s", heading);
    page_table(page, &table);
}

void describe_memory(const Report *report) {
    const Diff *diff = report->diff;
    const char *names[MEMORY_KIND_COUNT];
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        names[kind] = memory_kind_name(kind);
    if (diff->has_order)
        describe_changed(report->page, "memory at the peak", MEMORY_KIND_COUNT, names,
                         diff->old->totals.memory, diff->new->totals.memory, bytes_text);
}

enum { MICROBATCHES, COLLECTIVES, OVERLAPPED, RECOMPUTED, SCHEDULE_FIGURES };

static void count_schedule(const Lock *lock, int64_t *figures) {
    figures[MICROBATCHES] = lock->job->graph->microbatches;
    EACH (entry, lock->moves) {
        const LockLine *line = entry->line;
        int launches = move_is_local(line->move.kind) || line->joins ? 0 : line->runs;
        figures[COLLECTIVES] += launches;
        figures[OVERLAPPED] += line->until ? launches : 0;
    }
    EACH (rerun, lock->reruns)
        figures[RECOMPUTED] += rerun->line->runs;
}

void describe_schedule(const Report *report) {
    static const char *const names[] = {"micro-batches", "collectives", "overlapped collectives",
                                        "recomputed ops"};
    int64_t old[SCHEDULE_FIGURES] = {0}, new[SCHEDULE_FIGURES] = {0};
    count_schedule(report->diff->old, old);
    count_schedule(report->diff->new, new);
    describe_changed(report->page, "in a step", SCHEDULE_FIGURES, names, old, new, number_text);
}

static const char *pipeline_text(Arena *arena, const Lock *lock) {
    const LockPipeline *pipeline = &lock->pipeline;
    return pipeline->stages.count
               ? arena_format(arena, "%s along %s%s",
                              count_text(arena, (int64_t)pipeline->stages.count, "stage"),
                              lock->job->target->mesh.names[pipeline->staging.axis],
                              pipeline->defers ? ", with the weights' gradients deferred" : "")
               : "none";
}

static const char *stage_text(Arena *arena, const LockPipeline *pipeline, size_t stage) {
    return stage < pipeline->stages.count
               ? arena_format(arena, "`%s` on rank %d",
                              contents_text(arena, pipeline->stages.at[stage].holds),
                              pipeline->stages.at[stage].rank)
               : "absent";
}

void describe_pipeline(const Report *report) {
    const Diff *diff = report->diff;
    Arena *arena = report->arena;
    if (!diff->timetable_changed && !diff->passes_changed)
        return;
    const char *was = pipeline_text(arena, diff->old), *is = pipeline_text(arena, diff->new);
    page_heading(report->page, same_text(was, is) ? "pipeline: %s" : "pipeline: %s → %s", was, is);
    const LockPipeline *old = &diff->old->pipeline, *new = &diff->new->pipeline;
    Table table = {.arena = arena, .columns = "rll"};
    TABLE_ROW(&table, "stage", "old", "new");
    size_t changed = 0;
    for (size_t i = 0; i < old->stages.count || i < new->stages.count; i++) {
        const char *before = stage_text(arena, old, i), *now = stage_text(arena, new, i);
        if (!same_text(before, now) && changed++ < report->most_rows)
            TABLE_ROW(&table, arena_format(arena, "%zu", i), before, now);
    }
    page_table(report->page, &table);
    if (changed > report->most_rows)
        page_line(report->page, "and %zu more, which --all shows", changed - report->most_rows);
    if (!changed)
        page_line(report->page,
                  diff->timetable_changed
                      ? "The ranks take their passes, or wait for transfers, in another order."
                      : "The timetable is the same, but its passes have other steps.");
}

static Strings arguments_in(Strings call) {
    return call.count ? (Strings){call.at + 1, call.count - 1, 0} : call;
}

static const char *optimizer_text(Arena *arena, Strings call, Strings other) {
    if (!call.count)
        return "none built in";
    bool same_op = other.count && same_text(call.at[0], other.at[0]);
    return call_text(arena, call.at[0], arguments_in(call),
                     same_op ? arguments_in(other) : (Strings){0});
}

void describe_optimizer(const Report *report) {
    if (!report->diff->optimizer_changed)
        return;
    Strings old = report->diff->old->optimizer, new = report->diff->new->optimizer;
    page_heading(report->page, "optimizer");
    page_line(report->page, "old: %s", optimizer_text(report->arena, old, new));
    page_line(report->page, "new: %s", optimizer_text(report->arena, new, old));
}

static void fill_rerun(Table *table, const Fold *fold, const Change *change) {
    (void)fold;
    TABLE_ROW(table, quoted(table->arena, change_entry(change)->line->op));
}

void describe_reruns(const Report *report, bool added) {
    static const Listing listing = {"ll", {"op"}, fill_rerun, .weigh = weigh_tensor};
    Changes reruns = {0};
    EACH (change, report->diff->reruns)
        if ((change->new != NULL) == added)
            PUSH(report->arena, reruns, *change);
    if (reruns.count)
        page_heading(report->page, "%s recomputed: %s", added ? "now" : "no longer",
                     count_text(report->arena, (int64_t)reruns.count, "op"));
    list_changes(report, &listing, &reruns);
}
