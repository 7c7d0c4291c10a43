#include "fuzz/target.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

void require(bool holds, const char *promise) {
    if (holds)
        return;
    fprintf(stderr, "broken promise: %s\n", promise);
    abort();
}

SourceFile *attempt_next_part(const Attempt *attempt, const char *path) {
    SourceFile *input = attempt->input, *part = NEW(attempt->arena, SourceFile);
    const char *end = memchr(input->text, '\f', input->size);
    size_t size = end ? (size_t)(end - input->text) : input->size;
    *part = (SourceFile){path, arena_string(attempt->arena, input->text, size), .size = size};
    input->text += size + (end != NULL);
    input->size -= size + (end != NULL);
    return part;
}

const char *attempt_path(const Attempt *attempt, const char *name) {
    const char *folder = arena_format(attempt->arena, SCRATCH_DIR "/%ld", (long)getpid());
    mkdir(folder, 0777);
    return arena_format(attempt->arena, "%s/%s", folder, name);
}

void save_file(const SourceFile *file) {
    FILE *out = fopen(file->path, "wb");
    require(out && fwrite(file->text, 1, file->size, out) == file->size && fclose(out) == 0,
            "the scratch folder is writable");
}

bool attempt_run(const uint8_t *bytes, size_t size) {
    Arena *arena = arena_new();
    Diag diag = {.arena = arena};
    SourceFile input = {"input", arena_string(arena, (const char *)bytes, size), .size = size};
    bool accepted = fuzz(&(Attempt){arena, &diag, &input}), has_error = false;
    EACH (diagnostic, diag.list)
        has_error |= diagnostic->is_error;
    require(accepted || has_error, "a refusal comes with an error");
    FILE *nowhere = fopen("/dev/null", "w");
    require(nowhere, "/dev/null is writable");
    diag_print(&diag, nowhere);
    fclose(nowhere);
    arena_free(arena);
    return accepted;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    attempt_run(bytes, size);
    return 0;
}
