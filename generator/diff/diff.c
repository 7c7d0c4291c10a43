#include "diff/diff.h"

#include "layout/shards.h"

#include <string.h>

// What is known of a pair of lines holds for every layer that they stand for.
typedef struct Likeness {
    const LockLine *old, *new;
    bool same, less_balanced;
} Likeness;

bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_numbers(Change change) {
    return memcmp(change.old->numbers, change.new->numbers, sizeof change.new->numbers) == 0;
}

bool same_entry_text(Arena *arena, Change change, const char *old, const char *new) {
    return (same_text(old, new) && same_numbers(change)) ||
           same_text(entry_text(arena, change.old, old), entry_text(arena, change.new, new));
}

bool same_spelling(Diff *diff, const Layout *old, const Layout *new) {
    return same_text(spell(&diff->speller, old)->text, spell(&diff->speller, new)->text);
}

bool same_buffer(const LockLine *old, const LockLine *new) {
    if (old->dtype != new->dtype || old->role != new->role || old->is_output != new->is_output)
        return false;
    return same_text(old->varies, new->varies) &&
           same_dims(old->layout->shape, new->layout->shape) &&
           memcmp(old->layout->local_dims, new->layout->local_dims,
                  (size_t) new->layout->shape->dim_count * sizeof(int64_t)) == 0;
}

static Balance balance_of(const LockLine *line) {
    return line ? layout_balance(line->layout) : BALANCE_EVEN;
}

// On the same axes the spelling counts too: it is in the tables, and two that agree at a run-time
// size's maximum may not below it.
static Likeness compare_tensors(Diff *diff, const LockLine *old, const LockLine *new) {
    bool same = old && same_buffer(old, new) && same_text(old->op, new->op) &&
                same_holding(&diff->holdings, old->layout, new->layout) &&
                (diff->axes_changed || same_spelling(diff, old->layout, new->layout));
    return (Likeness){old, new, same, !same &&balance_of(new) > balance_of(old)};
}

// Whether the tensor `name` of one lock is `other_name` in the other, and keeps its name as an
// alias there. It is not if the first lock has both tensors: then they were tied, or untied.
static bool goes_by(Arena *arena, const Lock *lock, const char *name, const Lock *other,
                    const char *other_name) {
    const LockEntry *there = lock_find_tensor(arena, other, name);
    return there && same_text(there->name, other_name) &&
           !map_find_name(&lock->tensors.by_name, other_name);
}

// An input that has only gained or lost a name is still the same input.
static bool same_input(const Diff *diff, const char *old, const char *new) {
    return same_text(old, new) || goes_by(diff->arena, diff->old, old, diff->new, new) ||
           goes_by(diff->arena, diff->new, new, diff->old, old);
}

// The item at `index` of what the entry is made of, and whether that is a tensor.
static const char *argument_at(Arena *arena, const Lock *lock, const LockEntry *entry, size_t index,
                               bool *is_input) {
    const Strings *items = &entry->line->made_of;
    const char *text = index < items->count ? entry_text(arena, entry, items->at[index]) : "";
    *is_input |= map_find_name(&lock->tensors.by_name, text) != NULL;
    return text;
}

// Another op or shape is a change already, and brings other arguments with it. An alias has
// neither. A line of format 1 may leave out what an op is made of, and repeats it for each result.
static void diff_wiring(Diff *diff, Change change) {
    Arena *arena = diff->arena;
    const LockLine *old = change.old->line, *new = change.new->line;
    if (!same_text(old->op, new->op) ||
        (new->layout && !same_dims(old->layout->shape, new->layout->shape)) ||
        (!diff->has_order && new->role == SG_COMPUTED &&
         (!old->made_of.count || !new->made_of.count || old->result || new->result)))
        return;
    bool rewired = diff->has_order && old->result != new->result;
    diff->inputs_changed |= rewired;
    for (size_t i = 0; i < old->made_of.count || i < new->made_of.count; i++) {
        if (i < old->made_of.count && i < new->made_of.count &&same_numbers(change) &&
            same_text(old->made_of.at[i], new->made_of.at[i]))
            continue;
        bool is_input = false;
        const char *before = argument_at(arena, diff->old, change.old, i, &is_input);
        const char *now = argument_at(arena, diff->new, change.new, i, &is_input);
        if (!same_input(diff, before, now)) {
            rewired = true;
            diff->inputs_changed |= is_input;
        }
    }
    if (rewired)
        PUSH(arena, diff->rewired, change);
}

static bool same_checkpoint_names(Arena *arena, Change change) {
    const Strings *old = &change.old->line->checkpoint_names;
    const Strings *new = &change.new->line->checkpoint_names;
    bool same = old->count == new->count;
    for (size_t i = 0; same && i < new->count; i++)
        same = same_entry_text(arena, change, old->at[i], new->at[i]);
    return same;
}

static void diff_tensors(Diff *diff) {
    Arena *arena = diff->arena;
    Likeness likeness = {0};
    EACH (new, diff->new->tensors) {
        const LockEntry *old = lock_find_tensor(arena, diff->old, new->name);
        Change change = {old, new};
        if (likeness.new != new->line || likeness.old != (old ? old->line : NULL))
            likeness = compare_tensors(diff, old ? old->line : NULL, new->line);
        if (!likeness.same)
            PUSH(arena, diff->tensors, change);
        if (likeness.less_balanced)
            PUSH(arena, diff->unbalanced, change);
        if (old)
            diff_wiring(diff, change);
        // The verdict has not listed these, and they are in the tables though they load the same.
        if (old && diff->checkpoint.verdict != VERDICT_INCOMPATIBLE &&
            !same_checkpoint_names(arena, change))
            PUSH(arena, diff->rewired, change);
    }
    EACH (old, diff->old->tensors)
        if (!lock_find_name(diff->new, old->name))
            PUSH(arena, diff->tensors, (Change){.old = old});
    EACH (new, diff->new->aliases) {
        Change change = {map_find_name(&diff->old->aliases.by_name, new->name), new};
        if (change.old)
            diff_wiring(diff, change);
    }
}

static bool alike_layouts(Diff *diff, const Layout *old, const Layout *new) {
    return same_spelling(diff, old, new) ||
           (diff->axes_changed && same_holding(&diff->holdings, old, new));
}

// A move that does the same on a larger mesh, to a larger tensor or in another stage is still the
// same move.
static bool same_move(Diff *diff, const LockLine *old, const LockLine *new) {
    if (old->general && new->general &&
        same_text(old->general->written[0], new->general->written[0]) &&
        same_text(old->general->written[1], new->general->written[1]))
        return true;
    return alike_layouts(diff, old->move.from, new->move.from) &&
           alike_layouts(diff, old->move.to, new->move.to);
}

static void diff_moves(Diff *diff) {
    Arena *arena = diff->arena;
    Likeness likeness = {0};
    EACH (new, diff->new->moves) {
        const LockEntry *old = map_find_name(&diff->old->moves.by_name, new->name);
        if (old && (likeness.old != old->line || likeness.new != new->line))
            likeness =
                (Likeness){old->line, new->line, .same = same_move(diff, old->line, new->line)};
        if (old && !likeness.same)
            PUSH(arena, diff->moves, (Change){.old = old});
        if (!old || !likeness.same)
            PUSH(arena, diff->moves, (Change){.new = new});
        else if (old->line->move.bytes != new->line->move.bytes ||
                 old->line->group_size != new->line->group_size)
            PUSH(arena, diff->resized, (Change){old, new});
    }
    EACH (old, diff->old->moves)
        if (!map_find_name(&diff->new->moves.by_name, old->name))
            PUSH(arena, diff->moves, (Change){.old = old});
}

static void diff_training(Diff *diff) {
    const Lock *old = diff->old, *new = diff->new;
    diff->microbatches_changed = old->job->graph->microbatches != new->job->graph->microbatches;
    diff->timetable_changed = !same_text(old->pipeline.timetable, new->pipeline.timetable);
    diff->passes_changed = !same_text(old->pipeline.passes, new->pipeline.passes);
    diff->optimizer_changed = old->optimizer.count != new->optimizer.count;
    for (size_t i = 0; !diff->optimizer_changed && i < new->optimizer.count; i++)
        diff->optimizer_changed = !same_text(old->optimizer.at[i], new->optimizer.at[i]);
    EACH (rerun, new->reruns)
        if (!map_find_name(&old->reruns.by_name, rerun->name))
            PUSH(diff->arena, diff->reruns, (Change){.new = rerun});
    EACH (rerun, old->reruns)
        if (!map_find_name(&new->reruns.by_name, rerun->name))
            PUSH(diff->arena, diff->reruns, (Change){.old = rerun});
}

Diff *diff_locks(Arena *arena, const Lock *old, const Lock *new) {
    Diff *diff = NEW(arena, Diff);
    *diff =
        (Diff){arena,
               old,
               new,
               .holdings = holdings_new(arena, &old->job->target->mesh, &new->job->target->mesh),
               .speller = {.arena = arena},
               .has_order = old->format > 1 && new->format > 1};
    diff->axes_changed = !same_text(mesh_text(arena, &old->job->target->mesh),
                                    mesh_text(arena, &new->job->target->mesh));
    diff->header_mesh_changed =
        diff->axes_changed || !old->job->target->mesh.ranks != !new->job->target->mesh.ranks;
    diff->mesh_changed = diff->header_mesh_changed || !diff->holdings.same_grid;
    diff_checkpoint(diff);
    diff_tensors(diff);
    diff_moves(diff);
    diff_training(diff);
    if (diff->has_order)
        diff_order(diff);
    diff_interface(diff);
    return diff;
}

bool diff_has(const Diff *diff, ChangeKind kind) {
    const Totals *old = &diff->old->totals, *new = &diff->new->totals;
    switch (kind) {
    case CHANGE_CHECKPOINT:
        return diff->checkpoint.verdict != VERDICT_IDENTICAL;
    case CHANGE_MEMORY:
        return old->peak_bytes != new->peak_bytes;
    case CHANGE_TRAFFIC:
        return old->comm_bytes != new->comm_bytes;
    default:
        return diff->renamed || diff->retargeted || diff->renumbered || diff->outputs_reordered ||
               diff->inputs_changed || diff->header_mesh_changed || diff->run_sizes.count ||
               diff->microbatches_changed ||
               !diff->old->pipeline.stages.count != !diff->new->pipeline.stages.count ||
               diff->reruns.count || diff->reordered.count || diff->interface.count ||
               diff->dims.count || diff->moves_differ;
    }
}

bool diff_is_empty(const Diff *diff) {
    for (ChangeKind kind = 0; kind < CHANGE_KIND_COUNT; kind++)
        if (diff_has(diff, kind))
            return false;
    const Totals *old = &diff->old->totals, *new = &diff->new->totals;
    if (diff->has_order && memcmp(old->memory, new->memory, sizeof new->memory) != 0)
        return false;
    return !diff->mesh_changed && !diff->optimizer_changed && !diff->timetable_changed &&
           !diff->passes_changed && !diff->tensors.count && !diff->rewired.count &&
           !diff->moves.count && !diff->resized.count && !diff->rescheduled.count &&
           old->seconds == new->seconds && old->matmul_flops == new->matmul_flops &&
           old->param_bytes == new->param_bytes;
}

const char *change_kind_name(ChangeKind kind) {
    static const char *const names[] = {"checkpoint", "memory", "traffic", "interface"};
    return names[kind];
}

const char *verdict_name(CheckpointVerdict verdict) {
    static const char *const names[] = {"identical", "reshard", "incompatible"};
    return names[verdict];
}
