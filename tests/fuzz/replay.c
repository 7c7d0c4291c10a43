// Stands in for libFuzzer: runs a target on the files named. The target must accept those whose
// names start with `good`, and refuse the others.
#include "base/file.h"
#include "fuzz/target.h"

#include <string.h>

int main(int argc, char **argv) {
    Arena *arena = arena_new();
    Diag diag = {.arena = arena};
    for (int i = 1; i < argc; i++) {
        const SourceFile *file = file_read(arena, &diag, argv[i], LARGEST_PLAN_FILE, NOWHERE);
        const char *slash = strrchr(argv[i], '/');
        bool is_good = strncmp(slash ? slash + 1 : argv[i], "good", strlen("good")) == 0;
        if (file && attempt_run((const uint8_t *)file->text, file->size) != is_good)
            fail(&diag, (Source){.file = file}, TAG_USAGE, "it was %s",
                 is_good ? "refused" : "accepted");
    }
    diag_print(&diag, stderr);
    bool passed = argc > 1 && !diag.list.count;
    arena_free(arena);
    return !passed;
}
