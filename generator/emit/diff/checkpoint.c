// Whether the old plan's parameters can fill the new plan's. They are matched by their names in a
// checkpoint, so a parameter may be renamed, or fused with others, and still load.
#include "base/numbers.h"
#include "emit/diff/diff.h"

#include <string.h>

// The parameters of one side.
typedef struct Stored {
    Arena *arena;
    const Lock *lock;
    Map by_key;  // by all of a parameter's checkpoint names together
    Map by_name; // by each of them
} Stored;

static size_t name_count(const LockEntry *param) {
    return param->line->checkpoint_names.count ? param->line->checkpoint_names.count : 1;
}

static const char *name_at(Arena *arena, const LockEntry *param, size_t index) {
    const Strings *names = &param->line->checkpoint_names;
    return names->count ? entry_text(arena, param, names->at[index]) : param->name;
}

static const char *key_of(Arena *arena, const LockEntry *param) {
    if (name_count(param) == 1)
        return name_at(arena, param, 0);
    Text key = {.arena = arena};
    for (size_t i = 0; i < name_count(param); i++)
        text_format(&key, "%s\n", name_at(arena, param, i));
    return key.at;
}

static Stored stored_in(Arena *arena, const Lock *lock) {
    Stored stored = {.arena = arena, .lock = lock};
    EACH (param, lock->tensors) {
        if (param->line->role != ROLE_PARAM)
            continue;
        *map_name_slot(arena, &stored.by_key, key_of(arena, param)) = param;
        for (size_t i = 0; i < name_count(param); i++)
            *map_name_slot(arena, &stored.by_name, name_at(arena, param, i)) = param;
    }
    return stored;
}

static const LockEntry *find_namesake(const Stored *other, const LockEntry *param) {
    const LockEntry *named = lock_find_tensor(other->arena, other->lock, param->name);
    return named && named->line->role == ROLE_PARAM ? named : NULL;
}

// The parameter that is read from the same place. Of several, the one with this name is preferred;
// a tied weight may go by any of its names.
static const LockEntry *find_match(const Stored *other, const LockEntry *param) {
    const char *key = key_of(other->arena, param);
    const LockEntry *named = find_namesake(other, param);
    if (named && (strcmp(key_of(other->arena, named), key) == 0 ||
                  !(named->line->checkpoint_names.count || param->line->checkpoint_names.count)))
        return named;
    return map_find_name(&other->by_key, key);
}

// Whether the other side reads all the same tensors, only joined otherwise.
static bool is_regrouped(const Stored *other, const LockEntry *param) {
    for (size_t i = 0; i < name_count(param); i++) {
        const LockEntry *holder = map_find_name(&other->by_name, name_at(other->arena, param, i));
        if (!holder || holder->line->dtype != param->line->dtype)
            return false;
    }
    return true;
}

// Whether the other side has nothing that loads with it.
static bool is_stranded(const Stored *other, const LockEntry *param) {
    return !find_match(other, param) && !is_regrouped(other, param);
}

static void add_moved(Diff *diff, Change change, int64_t elements) {
    int64_t bytes = saturating_mul(elements, (int64_t)sg_dtype_size(change.new->line->dtype));
    diff->checkpoint.bytes = saturating_add(diff->checkpoint.bytes, bytes);
    PUSH(diff->arena, diff->checkpoint.moved, change);
}

static void compare_matched(Diff *diff, Change change) {
    const LockLine *old = change.old->line, *new = change.new->line;
    if (old->dtype != new->dtype || !same_dims(old->layout->shape, new->layout->shape))
        PUSH(diff->arena, diff->checkpoint.conflicts, change);
    else if (!same_holding(&diff->holdings, old->layout, new->layout))
        add_moved(diff, change, elements_lacking(&diff->holdings, old->layout, new->layout));
}

// The lock does not say where each piece lies in a joined parameter, so all of it counts as moved,
// and only the total size can be checked.
static void compare_regrouped(Diff *diff, const Changes *regrouped) {
    int64_t elements[2] = {0, 0};
    EACH (change, *regrouped) {
        int64_t *side = &elements[change->new != NULL];
        *side = saturating_add(*side, shape_numel(change_entry(change)->line->layout->shape));
    }
    int ranks = sg_mesh_size(&diff->new->graph->mesh);
    EACH (change, *regrouped) {
        if (elements[0] != elements[1])
            PUSH(diff->arena, diff->checkpoint.conflicts, *change);
        else if (change->new)
            add_moved(diff, *change, saturating_mul(change->new->line->layout->local_numel, ranks));
    }
}

void diff_checkpoint(Diff *diff) {
    Arena *arena = diff->arena;
    CheckpointDiff *checkpoint = &diff->checkpoint;
    Stored old = stored_in(arena, diff->old), new = stored_in(arena, diff->new);
    Changes regrouped = {0};
    EACH (param, diff->new->tensors) {
        if (param->line->role != ROLE_PARAM)
            continue;
        Change change = {find_match(&old, param), param};
        if (change.old)
            compare_matched(diff, change);
        else if (is_regrouped(&old, param))
            PUSH(arena, regrouped, change);
        else
            PUSH(arena, checkpoint->conflicts, (Change){find_namesake(&old, param), param});
    }
    EACH (param, diff->old->tensors) {
        if (param->line->role != ROLE_PARAM || find_match(&new, param))
            continue;
        const LockEntry *namesake = find_namesake(&new, param);
        if (is_regrouped(&new, param))
            PUSH(arena, regrouped, (Change){.old = param});
        else if (!namesake || !is_stranded(&old, namesake)) // else it is listed already
            PUSH(arena, checkpoint->conflicts, (Change){.old = param});
    }
    compare_regrouped(diff, &regrouped);
    checkpoint->verdict = checkpoint->conflicts.count ? VERDICT_INCOMPATIBLE
                          : checkpoint->moved.count   ? VERDICT_RESHARD
                                                      : VERDICT_IDENTICAL;
}
