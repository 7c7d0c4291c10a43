#include "pt2/archives.h"

#include <criterion/criterion.h>
#include <string.h>
#include <zip.h>

Scratch scratch;

void set_up(void) {
    scratch = scratch_new();
}

void tear_down(void) {
    scratch_free(&scratch);
}

const char *including(const char *name, const char *rest) {
    return arena_format(scratch.arena, "include: \"" ARCHIVES "%s.pt2\"\n%s", name, rest);
}

const char *imported(const char *name) {
    return scratch_succeed(&scratch, "shardgen import '" ARCHIVES "%s.pt2'", name);
}

void assert_verifies(const char *name, const char *data, const char *rest) {
    scratch_write(&scratch, "plan.yaml", including(name, rest));
    scratch_succeed(&scratch, "shardgen verify plan.yaml --data '" ARCHIVES "%s.safetensors'",
                    data);
}

const char *graph_text(const char *name) {
    zip_t *zip = zip_open(arena_format(scratch.arena, ARCHIVES "%s.pt2", name), ZIP_RDONLY, NULL);
    cr_assert(zip);
    zip_stat_t member;
    cr_assert_eq(zip_stat(zip, "model.json", ZIP_FL_NODIR, &member), 0);
    char *text = NEW_ARRAY(scratch.arena, char, member.size + 1);
    zip_file_t *file = zip_fopen_index(zip, member.index, 0);
    cr_assert_eq(zip_fread(file, text, member.size), (zip_int64_t)member.size);
    zip_fclose(file);
    zip_discard(zip);
    return text;
}

const char *archive_with(const char *const (*members)[2], size_t count) {
    const char *path = scratch_path(&scratch, "edited.pt2");
    zip_t *zip = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    cr_assert(zip);
    for (size_t i = 0; i < count; i++) {
        zip_source_t *source = zip_source_buffer(zip, members[i][1], strlen(members[i][1]), 0);
        cr_assert_geq(zip_file_add(zip, members[i][0], source, 0), 0);
        cr_assert_eq(zip_set_file_compression(zip, i, ZIP_CM_STORE, 0), 0);
    }
    cr_assert_eq(zip_close(zip), 0);
    return path;
}

const char *archive_of(const char *graph) {
    return archive_with((const char *const[][2]){{"any/models/model.json", graph}}, 1);
}

const char *replaced(const char *text, const char *old, const char *new) {
    const char *at = strstr(text, old);
    cr_assert(at, "no %s", old);
    return arena_format(scratch.arena, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
}
