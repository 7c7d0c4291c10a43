// Whether the steps that both plans have run in the same order, and read the same copies.
//
// An op is reordered if the nearest op before it, of those that both plans have, is another. From
// `a b c d` to `a new c b d` that is b, c and d; `new` alone would have reordered nothing.
#include "diff/diff.h"

#include <string.h>

// The first result of an op stands for it.
static const LockEntry *find_op(const Lock *lock, const char *name) {
    const LockEntry *tensor = map_find_name(&lock->tensors.by_name, name);
    return tensor && tensor->line->role == SG_COMPUTED && !tensor->line->result ? tensor : NULL;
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

static void diff_ops(Diff *diff) {
    Arena *arena = diff->arena;
    size_t steps_left = diff->old->tensors.count + diff->new->tensors.count;
    EACH (new, diff->new->tensors) {
        if (new->line->role != SG_COMPUTED || new->line->result)
            continue;
        Change change = {find_op(diff->old, new->name), new};
        if (!change.old)
            continue;
        if (!follows_same_step(arena, change) &&
            strcmp(shared_op_before(arena, diff->old, diff->new, change.old, &steps_left),
                   shared_op_before(arena, diff->new, diff->old, new, &steps_left)) != 0)
            PUSH(arena, diff->reordered, change);
        if (strcmp(change.old->line->reads, new->line->reads) != 0)
            PUSH(arena, diff->rescheduled, change);
    }
}

void diff_order(Diff *diff) {
    diff_ops(diff);
    EACH (new, diff->new->moves) {
        Change change = {map_find_name(&diff->old->moves.by_name, new->name), new};
        if (change.old && !follows_same_step(diff->arena, change))
            PUSH(diff->arena, diff->rescheduled, change);
    }
}
