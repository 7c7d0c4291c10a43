#include "emit/diff/diff.h"

#include "emit/shards.h"

#include <inttypes.h>
#include <string.h>

// What is known of a pair of lines holds for every layer that they stand for.
typedef struct Likeness {
    const LockLine *old, *new;
    bool same, same_interface, less_balanced;
} Likeness;

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *run_size_text(Arena *arena, const Lock *lock, const char *name) {
    EACH (size, lock->graph->run_sizes)
        if (same_text((*size)->name, name))
            return arena_format(arena, "up to %" PRId64 ", in multiples of %" PRId64, (*size)->max,
                                (*size)->multiple_of);
    return "";
}

static void diff_run_sizes(Diff *diff) {
    Arena *arena = diff->arena;
    EACH (size, diff->old->graph->run_sizes)
        if (!*run_size_text(arena, diff->new, (*size)->name))
            PUSH(arena, diff->run_sizes, (*size)->name);
    EACH (size, diff->new->graph->run_sizes)
        if (!same_text(run_size_text(arena, diff->old, (*size)->name),
                       run_size_text(arena, diff->new, (*size)->name)))
            PUSH(arena, diff->run_sizes, (*size)->name);
}

static Balance balance_of(const LockLine *line) {
    return line ? layout_balance(line->layout) : BALANCE_EVEN;
}

// The same as model code sees it.
static bool same_buffer(const LockLine *old, const LockLine *new) {
    int dim_count = new->layout->shape->dim_count;
    return old->dtype == new->dtype && old->role == new->role &&
           old->is_output == new->is_output &&same_text(old->varies, new->varies) &&
           old->layout->shape->dim_count ==
               dim_count &&memcmp(old->layout->local_dims, new->layout->local_dims,
                                  (size_t)dim_count * sizeof(int64_t)) == 0;
}

static Likeness compare_tensors(Diff *diff, const LockLine *old, const LockLine *new) {
    Likeness likeness = {old, new, .same_interface = !new->symbol};
    if (old) {
        bool same = same_buffer(old, new);
        likeness.same = same && same_text(old->op, new->op) &&
                        same_holding(&diff->holdings, old->layout, new->layout);
        likeness.same_interface =
            same_text(old->bare_symbol, new->bare_symbol) && (same || !new->symbol);
    }
    likeness.less_balanced = !likeness.same && balance_of(new) > balance_of(old);
    return likeness;
}

static const LockEntry *find_name(const Lock *lock, const char *name) {
    const LockEntry *tensor = map_find_name(&lock->tensors.by_name, name);
    return tensor ? tensor : map_find_name(&lock->aliases.by_name, name);
}

// An input that has only gained or lost a name is still the same input.
static bool same_argument(const Diff *diff, Change change, size_t index) {
    Arena *arena = diff->arena;
    const char *old = change.old->line->made_of.at[index];
    const char *new = change.new->line->made_of.at[index];
    if (same_text(old, new) &&
        memcmp(change.old->numbers, change.new->numbers, sizeof change.new->numbers) == 0)
        return true;
    old = entry_text(arena, change.old, old);
    new = entry_text(arena, change.new, new);
    const LockEntry *now = lock_find_tensor(arena, diff->new, old);
    const LockEntry *before = lock_find_tensor(arena, diff->old, new);
    return same_text(old, new) || (now && same_text(now->name, new)) ||
           (before && same_text(before->name, old));
}

// Another op or shape is a change already, and brings other arguments with it. An alias has
// neither.
static bool is_rewired(const Diff *diff, Change change) {
    const LockLine *old = change.old->line, *new = change.new->line;
    if (!same_text(old->op, new->op) ||
        (new->layout && !same_dims(old->layout->shape, new->layout->shape)))
        return false;
    bool same = old->made_of.count == new->made_of.count;
    for (size_t i = 0; same && i < new->made_of.count; i++)
        same = same_argument(diff, change, i);
    return !same;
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
        if (old && is_rewired(diff, change))
            PUSH(arena, diff->rewired, change);
        if (likeness.less_balanced)
            PUSH(arena, diff->unbalanced, change);
        if (!likeness.same_interface)
            PUSH(arena, diff->interface, change);
    }
    EACH (old, diff->old->tensors) {
        if (find_name(diff->new, old->name))
            continue;
        PUSH(arena, diff->tensors, (Change){.old = old});
        if (old->line->symbol)
            PUSH(arena, diff->interface, (Change){.old = old});
    }
}

static void diff_symbol(Diff *diff, const LockEntry *old, const LockEntry *new) {
    if (!same_text(old ? old->line->bare_symbol : NULL, new ? new->line->bare_symbol : NULL))
        PUSH(diff->arena, diff->interface, (Change){old, new});
}

static void diff_aliases(Diff *diff) {
    EACH (new, diff->new->aliases) {
        Change change = {find_name(diff->old, new->name), new};
        diff_symbol(diff, change.old, new);
        if (change.old && is_rewired(diff, change))
            PUSH(diff->arena, diff->rewired, change);
    }
    EACH (old, diff->old->aliases)
        if (!find_name(diff->new, old->name))
            diff_symbol(diff, old, NULL);
}

static bool alike_layouts(Diff *diff, const Layout *old, const Layout *new) {
    return same_holding(&diff->holdings, old, new) ||
           same_text(layout_text(diff->arena, old), layout_text(diff->arena, new));
}

// A move that does the same on a larger mesh, or to a larger tensor, is still the same move.
static bool same_move(Diff *diff, const LockLine *old, const LockLine *new) {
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

Diff *diff_locks(Arena *arena, const Lock *old, const Lock *new) {
    Diff *diff = NEW(arena, Diff);
    *diff = (Diff){arena, old, new,
                   .holdings = holdings_new(arena, &old->graph->mesh, &new->graph->mesh)};
    diff->axes_changed =
        !same_text(mesh_text(arena, &old->graph->mesh), mesh_text(arena, &new->graph->mesh));
    diff->mesh_changed = diff->axes_changed || !diff->holdings.same_grid;
    diff->renamed = !old->name_is_default && !new->name_is_default &&
                    !same_text(old->graph->name, new->graph->name);
    diff_checkpoint(diff);
    diff_run_sizes(diff);
    diff_tensors(diff);
    diff_aliases(diff);
    diff_moves(diff);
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
        return diff->renamed || diff->axes_changed || diff->run_sizes.count ||
               diff->interface.count;
    }
}

bool diff_is_empty(const Diff *diff) {
    for (ChangeKind kind = 0; kind < CHANGE_KIND_COUNT; kind++)
        if (diff_has(diff, kind))
            return false;
    const Totals *old = &diff->old->totals, *new = &diff->new->totals;
    return !diff->mesh_changed && !diff->tensors.count && !diff->rewired.count &&
           !diff->moves.count && !diff->resized.count && old->seconds == new->seconds &&
           old->matmul_flops == new->matmul_flops && old->param_bytes == new->param_bytes;
}

const char *change_kind_name(ChangeKind kind) {
    static const char *const names[] = {"checkpoint", "memory", "traffic", "interface"};
    return names[kind];
}

const char *verdict_name(Verdict verdict) {
    static const char *const names[] = {"identical", "reshard", "incompatible"};
    return names[verdict];
}
