// Whether the steps that both plans have run in the same order and at the same time, and read the
// same copies.
//
// An op is reordered if the nearest op before it, of those that both plans have, is another. From
// `a b c d` to `a new c b d` that is b, c and d; `new` alone would have reordered nothing.
#include "diff/diff.h"

#include <string.h>

// The first result of an op stands for it.
static const LockEntry *find_op(const Lock *lock, const char *name) {
    const LockEntry *tensor = map_find_name(&lock->tensors.by_name, name);
    return tensor && tensor->line->role == SG_COMPUTED && !tensor->line->result
               ? tensor
               : map_find_name(&lock->reruns.by_name, name);
}

// In a sound lock all the walks together pass each op once; `steps_left` ends those of any other.
static const char *shared_op_before(Arena *arena, const Lock *lock, const Lock *other,
                                    const LockEntry *op, size_t *steps_left) {
    for (;; --*steps_left) {
        op = find_op(lock, entry_text(arena, op, op->line->after));
        if (!op || !*steps_left)
            return "";
        if (find_op(other, op->name))
            return op->name;
    }
}

static bool follows_same_step(Arena *arena, Change change) {
    return same_entry_text(arena, change, change.old->line->after, change.new->line->after);
}

static bool runs_alike(Arena *arena, Change change) {
    const LockLine *old = change.old->line, *new = change.new->line;
    return old->phase == new->phase && old->cadence == new->cadence &&
           old->joins == new->joins &&same_text(old->reads, new->reads) &&
           (old->until && new->until ? same_entry_text(arena, change, old->until, new->until)
                                     : old->until == new->until);
}

static void diff_op(Diff *diff, const LockEntry *new, size_t *steps_left) {
    Arena *arena = diff->arena;
    Change change = {find_op(diff->old, new->name), new};
    if (!change.old)
        return;
    if (!follows_same_step(arena, change) &&
        strcmp(shared_op_before(arena, diff->old, diff->new, change.old, steps_left),
               shared_op_before(arena, diff->new, diff->old, new, steps_left)) != 0)
        PUSH(arena, diff->reordered, change);
    if (!runs_alike(arena, change))
        PUSH(arena, diff->rescheduled, change);
}

void diff_order(Diff *diff) {
    const Lock *old = diff->old, *new = diff->new;
    size_t steps_left =
        old->tensors.count + old->reruns.count + new->tensors.count + new->reruns.count;
    EACH (tensor, new->tensors)
        if (tensor->line->role == SG_COMPUTED && !tensor->line->result)
            diff_op(diff, tensor, &steps_left);
    EACH (rerun, new->reruns)
        diff_op(diff, rerun, &steps_left);
    EACH (move, new->moves) {
        Change change = {map_find_name(&old->moves.by_name, move->name), move};
        if (change.old &&
            !(follows_same_step(diff->arena, change) && runs_alike(diff->arena, change)))
            PUSH(diff->arena, diff->rescheduled, change);
    }
}
