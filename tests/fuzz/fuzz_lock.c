// The lock reader and `diff`. The input is a lock, and then another to compare it with.
#include "fuzz/stages.h"

static const Lock *read_side(const Attempt *attempt, const char *path) {
    SourceFile *file = attempt_next_part(attempt, path);
    if (!file->size)
        return lock_of_nothing(attempt->arena);
    if (!is_lock(file))
        warn(attempt->diag, NOWHERE, TAG_SYNTAX, "`diff` would read %s as a plan", path);
    return lock_read(attempt->arena, attempt->diag, file);
}

bool fuzz(const Attempt *attempt) {
    const Lock *old = read_side(attempt, "old.lock");
    const Lock *new = old ? read_side(attempt, "new.lock") : NULL;
    if (!new)
        return false;
    run_diff(attempt, old, old);
    run_diff(attempt, old, new);
    return true;
}
