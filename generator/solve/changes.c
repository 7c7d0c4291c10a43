#include "solve/changes.h"

#include "solve/sets.h"

#include <math.h>
#include <stdbool.h>

Relabellings changes_between(Arena *arena, const Decisions *decisions, const Label *from,
                             const Label *to, const double *savings) {
    int count = (int)decisions->count;
    int *parents = NEW_ARRAY(arena, int, count);
    for (int i = 0; i < count; i++)
        parents[i] = i;
    EACH (link, decisions->links) {
        int root = -1;
        EACH (decision, *link)
            if (from[*decision] != to[*decision])
                root = sets_join(parents, root, *decision);
    }
    Relabellings changes = {0};
    size_t *change_of = NEW_ARRAY(arena, size_t, count);
    for (int i = 0; i < count; i++) {
        if (from[i] == to[i])
            continue;
        if (parents[i] == i) {
            change_of[i] = changes.count;
            PUSH(arena, changes, (Relabelling){0});
        }
        Relabelling *change = &changes.at[change_of[set_root(parents, i)]];
        PUSH(arena, change->decisions, i);
        change->saving += savings[i];
    }
    return changes;
}

static bool falls_short(const Relabelling *change, double saved, double need) {
    return change->saving > 0 && saved + change->saving < need;
}

// The greedy rule for a covering knapsack. Changes are taken in order while they fall short. One
// that would finish the job is passed over, but remembered as a way to end. To save 5 with changes
// of 9, 2, 2, 2 and 2, the endings save 9 and then 2 + 2 + 2, which is better.
double changes_make(Relabellings changes, double need, const Label *to, Label *labels) {
    double saved = 0, least = INFINITY;
    const Relabelling *ending = NULL;
    EACH (change, changes)
        if (falls_short(change, saved, need)) {
            saved += change->saving;
        } else if (change->saving > 0 && saved + change->saving < least * (1 - 1e-9)) {
            least = saved + change->saving;
            ending = change;
        }
    saved = 0;
    for (const Relabelling *change = changes.at; ending && change <= ending; change++)
        if (change == ending || falls_short(change, saved, need)) {
            saved += change->saving;
            EACH (decision, change->decisions)
                labels[*decision] = to[*decision];
        }
    return saved;
}
