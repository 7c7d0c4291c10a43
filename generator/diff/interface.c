// What model code sees of a change: the header, and the calls that its kernels or its loop get.
#include "diff/diff.h"

#include "emit/move_list.h"
#include "layout/shards.h"

#include <inttypes.h>
#include <string.h>

const char *run_size_text(Arena *arena, const Lock *lock, const char *name) {
    EACH (each, lock->job->graph->run_sizes) {
        const RunSize *size = *each;
        if (!same_text(size->name, name))
            continue;
        Text text = {.arena = arena};
        if (size->is)
            text_format(&text, "%s, ", size->is->table.text);
        if (size->min != size->multiple_of)
            text_format(&text, "from %" PRId64 " ", size->min);
        text_format(&text, "up to %" PRId64, size->max);
        if (!size->is)
            text_format(&text, ", in multiples of %" PRId64, size->multiple_of);
        if (size->per)
            text_format(&text, ", per %s",
                        axes_text(arena, &lock->job->target->mesh, (AxisSet)size->per));
        return text.at;
    }
    return "";
}

static void diff_run_sizes(Diff *diff) {
    Arena *arena = diff->arena;
    const Graph *old = diff->old->job->graph, *new = diff->new->job->graph;
    EACH (size, old->run_sizes)
        if (!*run_size_text(arena, diff->new, (*size)->name))
            PUSH(arena, diff->run_sizes, (*size)->name);
    EACH (size, new->run_sizes)
        if (!same_text(run_size_text(arena, diff->old, (*size)->name),
                       run_size_text(arena, diff->new, (*size)->name)))
            PUSH(arena, diff->run_sizes, (*size)->name);
    for (size_t i = 0; !diff->run_sizes.count && i < new->run_sizes.count; i++)
        diff->renumbered |= !same_text(old->run_sizes.at[i]->name, new->run_sizes.at[i]->name);
}

static void diff_dims(Diff *diff) {
    Map old = {0}, new = {0};
    EACH (dim, *diff->old->dims)
        *map_name_slot(diff->arena, &old, dim->key->text) = (void *)dim->value->text;
    EACH (dim, *diff->new->dims) {
        DimChange change = {dim->key->text, map_find_name(&old, dim->key->text), dim->value->text};
        *map_name_slot(diff->arena, &new, change.name) = (void *)change.new;
        if (!same_text(change.old, change.new))
            PUSH(diff->arena, diff->dims, change);
    }
    EACH (dim, *diff->old->dims)
        if (!map_find_name(&new, dim->key->text))
            PUSH(diff->arena, diff->dims, (DimChange){dim->key->text, dim->value->text, NULL});
}

static bool same_moves(const Lock *old, const Lock *new) {
    EACH (move, new->moves) {
        const LockEntry *was = map_find_name(&old->moves.by_name, move->name);
        if (!was)
            return false;
        const LockLine *a = was->line, *b = move->line;
        MoveTraits before = move_traits(&a->move, a->group_size, a->dtype);
        MoveTraits now = move_traits(&b->move, b->group_size, b->dtype);
        if (memcmp(&before, &now, sizeof now) != 0)
            return false;
    }
    return old->moves.count == new->moves.count;
}

// Whether two lines, of tensors or aliases, give model code the same. A layout is respelled by new
// axes, which are reported once, not for each tensor.
static bool same_line(Diff *diff, const LockLine *old, const LockLine *new, bool in_header) {
    if (!same_text(old->bare_symbol, new->bare_symbol) || !old->layout != !new->layout)
        return false;
    if (!new->layout)
        return true;
    if (!same_text(old->op, new->op) ||
        (diff->has_order && !same_text(old->adjustments, new->adjustments)))
        return false;
    if (diff->has_order && !diff->microbatches_changed && old->cadence != new->cadence)
        return false;
    return !in_header || (same_buffer(old, new) &&
                          (diff->axes_changed || same_spelling(diff, old->layout, new->layout)));
}

// An intermediate is in the header only under its aliases, so it is listed under those.
static void diff_behind_alias(Diff *diff, Change alias) {
    Arena *arena = diff->arena;
    const LockEntry *old = lock_find_tensor(arena, diff->old, alias.old->name);
    const LockEntry *new = lock_find_tensor(arena, diff->new, alias.new->name);
    if (!old || !new || old->line->symbol || new->line->symbol ||
        !same_line(diff, old->line, new->line, false) ||
        same_line(diff, old->line, new->line, true))
        return;
    LockEntry *renamed = arena_copy(arena, new, sizeof *new);
    renamed->name = alias.new->name;
    PUSH(arena, diff->interface, (Change){old, renamed});
}

static void diff_names(Diff *diff, const LockSection *old_section, const LockSection *new_section) {
    const LockLine *last_old = NULL, *last_new = NULL; // one verdict holds for all their layers
    bool same = false;
    EACH (new, *new_section) {
        Change change = {lock_find_name(diff->old, new->name), new};
        const LockLine *old = change.old ? change.old->line : NULL;
        if (old != last_old || new->line != last_new)
            same = old ? same_line(diff, old, new->line, new->line->symbol) : !new->line->symbol;
        last_old = old;
        last_new = new->line;
        if (!same)
            PUSH(diff->arena, diff->interface, change);
        else if (old && old->same_as)
            diff_behind_alias(diff, change);
    }
    EACH (old, *old_section)
        if (old->line->symbol && !lock_find_name(diff->new, old->name))
            PUSH(diff->arena, diff->interface, (Change){.old = old});
}

// A digest also changes when a name or an output comes or goes, which is listed already.
static void diff_digests(Diff *diff) {
    bool other_names = diff->inputs_changed, other_outputs = false;
    EACH (change, diff->interface) {
        const LockLine *old = change->old ? change->old->line : NULL;
        const LockLine *new = change->new ? change->new->line : NULL;
        other_names |= !old || !new || !old->layout != !new->layout;
        other_outputs |= (old && old->is_output) != (new &&new->is_output);
    }
    diff->renumbered |= !other_names && !same_text(diff->old->name_order, diff->new->name_order);
    diff->outputs_reordered =
        !other_outputs && !same_text(diff->old->output_order, diff->new->output_order);
}

void diff_interface(Diff *diff) {
    const Lock *old = diff->old, *new = diff->new;
    bool both_named = old->naming != NAMED_BY_PATH && new->naming != NAMED_BY_PATH;
    diff->retargeted =
        old->tensors.count && new->tensors.count && !same_text(old->target, new->target);
    diff->renamed = !same_text(old->job->name, new->job->name) &&
                    (both_named || old->naming == NAMED_BY_KEY || new->naming == NAMED_BY_KEY);
    diff->moves_differ = !same_moves(old, new);
    if (diff->has_order && old->dims && new->dims)
        diff_dims(diff);
    diff_run_sizes(diff);
    diff_names(diff, &old->tensors, &new->tensors);
    diff_names(diff, &old->aliases, &new->aliases);
    if (diff->has_order)
        diff_digests(diff);
}
