#include "support/scratch.h"

#include "base/file.h"
#include "base/map.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

// The captured streams lie beside the folder, so that a test that lists it sees only its own files.
Scratch scratch_new(void) {
    Arena *arena = arena_new();
    const char *temporary = getenv("TMPDIR");
    char *root = arena_format(arena, "%s/shardgen-XXXXXX", temporary ? temporary : "/tmp");
    cr_assert_not_null(mkdtemp(root));
    Scratch scratch = {arena, arena_format(arena, "%s/work", root)};
    cr_assert_eq(mkdir(scratch.path, 0777), 0);
    return scratch;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void scratch_free(Scratch *scratch) {
    size_t root_length = (size_t)(strrchr(scratch->path, '/') - scratch->path);
    nftw(arena_string(scratch->arena, scratch->path, root_length), remove_entry, 16,
         FTW_DEPTH | FTW_PHYS);
    arena_free(scratch->arena);
}

const char *scratch_path(const Scratch *scratch, const char *name) {
    return arena_format(scratch->arena, "%s/%s", scratch->path, name);
}

void keep_for_schema(Arena *arena, const char *text) {
    enum { LONGEST_KEPT = 1 << 14 };
    size_t length = strlen(text);
    const char *path = arena_format(arena, BINARY_DIR "/tests/schema/plans/%" PRIx64 ".yaml",
                                    hash_bytes(text, length));
    FILE *file = length <= LONGEST_KEPT ? fopen(path, "wbx") : NULL;
    if (file) {
        fputs(text, file);
        fclose(file);
    }
}

void scratch_write(const Scratch *scratch, const char *name, const char *text) {
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        mkdir(scratch_path(scratch, arena_string(scratch->arena, name, (size_t)(slash - name))),
              0777);
    FILE *file = fopen(scratch_path(scratch, name), "wb");
    cr_assert_not_null(file, "cannot create %s", name);
    fputs(text, file);
    cr_assert_eq(fclose(file), 0);
    if (strstr(name, ".yaml"))
        keep_for_schema(scratch->arena, text);
}

const char *scratch_read(const Scratch *scratch, const char *name) {
    Diag diag = {.arena = scratch->arena};
    const SourceFile *file =
        file_read(scratch->arena, &diag, scratch_path(scratch, name), LARGEST_PLAN_FILE, NOWHERE);
    return file ? file->text : NULL;
}

static Outcome run_line(const Scratch *scratch, const char *line) {
    int status = system(arena_format(
        scratch->arena, "cd '%s' && PATH='%s':$PATH && (%s\n) </dev/null >../out 2>../err",
        scratch->path, BINARY_DIR, line));
    cr_assert(WIFEXITED(status));
    return (Outcome){WEXITSTATUS(status), scratch_read(scratch, "../out"),
                     scratch_read(scratch, "../err")};
}

Outcome scratch_run(const Scratch *scratch, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *line = arena_vformat(scratch->arena, format, args);
    va_end(args);
    return run_line(scratch, line);
}

const char *scratch_succeed(const Scratch *scratch, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *line = arena_vformat(scratch->arena, format, args);
    va_end(args);
    Outcome outcome = run_line(scratch, line);
    cr_assert_eq(outcome.status, 0, "`%s` exits %d:\n%.4000s%.4000s", line, outcome.status,
                 outcome.err, outcome.out);
    return outcome.out;
}

void assert_contains(const char *text, const char *part) {
    cr_assert_not_null(strstr(text, part), "`%s` is not in:\n%.8000s", part, text);
}

void assert_lacks(const char *text, const char *part) {
    cr_assert_null(strstr(text, part), "`%s` is in:\n%.8000s", part, text);
}

void assert_refused(Outcome outcome, const char *part) {
    cr_assert_eq(outcome.status, 2, "exits %d:\n%.4000s", outcome.status, outcome.err);
    cr_assert_str_empty(outcome.out);
    assert_contains(outcome.err, part);
}
