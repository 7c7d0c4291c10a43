#include "lock/lock.h"

#include "lock/unfold.h"

#include <string.h>

// The title may follow a byte order mark.
bool is_lock(const SourceFile *file) {
    const char *suffix = strrchr(file->path, '.');
    const char *start = file->text + strspn(file->text, "\xef\xbb\xbf");
    return (suffix && strcmp(suffix, ".lock") == 0) ||
           strncmp(start, LOCK_TITLE, strlen(LOCK_TITLE)) == 0;
}

Lock *lock_of_nothing(Arena *arena) {
    Lock *lock = NEW(arena, Lock);
    *lock = (Lock){.job = job_new(arena), .pipeline.staging.axis = -1, .naming = NAMED_BY_PATH};
    return lock;
}

const char *entry_text(Arena *arena, const LockEntry *entry, const char *text) {
    if (!strchr(text, '{'))
        return text;
    Text unfolded = {.arena = arena};
    unfold_text(&unfolded, text, entry->numbers, FOLD_DEPTH);
    return text_string(&unfolded);
}

const char *line_layout_text(Arena *arena, const LockLine *line) {
    return line->written[0] ? line->written[0] : layout_text(arena, line->layout);
}

const LockEntry *lock_find_name(const Lock *lock, const char *name) {
    const LockEntry *tensor = map_find_name(&lock->tensors.by_name, name);
    return tensor ? tensor : map_find_name(&lock->aliases.by_name, name);
}

const LockEntry *lock_find_tensor(Arena *arena, const Lock *lock, const char *name) {
    const LockEntry *named = lock_find_name(lock, name);
    if (!named || !named->line->same_as)
        return named;
    return map_find_name(&lock->tensors.by_name, entry_text(arena, named, named->line->same_as));
}

const char *move_tensor_name(Arena *arena, const char *id) {
    const char *colon = strrchr(id, ':');
    return colon ? arena_string(arena, id, (size_t)(colon - id)) : id;
}
