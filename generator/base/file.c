#include "base/file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

// A pipe has no size, so `expected` is only where the buffer starts. Stops once past `limit`.
static void read_all(Arena *arena, FILE *in, size_t expected, size_t limit, SourceFile *file) {
    char *bytes = NULL;
    for (size_t room = expected + 1; file->size <= limit; room = 4 * room + 4096) {
        room = room > limit ? limit + 1 : room;
        char *grown = NEW_ARRAY(arena, char, room + 1);
        file->text = bytes = bytes ? memcpy(grown, bytes, file->size) : grown;
        file->size += fread(bytes + file->size, 1, room - file->size, in);
        if (file->size < room)
            return;
    }
}

static void close_file(void *in) {
    fclose(in);
}

SourceFile *file_read(Arena *arena, Diag *diag, const char *path, size_t limit, Source wanted_at) {
    SourceFile *file = NEW(arena, SourceFile);
    file->path = arena_string(arena, path, strlen(path));
    Arena *holder = arena_scratch(arena);
    FILE *in = fopen(path, "rbe");
    if (in)
        arena_hold(holder, close_file, in);
    struct stat status;
    bool opened = in && fstat(fileno(in), &status) == 0;
    if (opened && (size_t)status.st_size > limit)
        file->size = (size_t)status.st_size;
    else if (opened)
        read_all(arena, in, (size_t)status.st_size, limit, file);
    int error = !opened || ferror(in) ? errno : 0;
    arena_free(holder);
    if (error == ENOMEM)
        out_of_memory(arena);
    if (error)
        fail(diag, wanted_at, TAG_IO, "cannot read %s: %s", path, strerror(error));
    else if (file->size > limit)
        fail(diag, wanted_at, TAG_LIMIT, "%s is over the limit of %zu MiB", path, limit >> 20);
    return error || file->size > limit ? NULL : file;
}
