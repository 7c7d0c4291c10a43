#include "stacked.h"

#include <stdlib.h>
#include <string.h>

Scratch folder;
static json_t *documents;

void stacked_set_up(void) {
    folder = scratch_new();
    documents = json_array();
    write_variant("plan.yaml", "");
}

void stacked_tear_down(void) {
    json_decref(documents);
    scratch_free(&folder);
}

void write_variant(const char *name, const char *more) {
    scratch_write(&folder, name, arena_format(folder.arena, "%s%s", stacked_plan, more));
}

const char *replaced(const char *text, const char *old, const char *new) {
    assert_contains(text, old);
    const char *at = strstr(text, old);
    return arena_format(folder.arena, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
}

const char *training_plan(const char *keys, const char *pins) {
    const char *ending = arena_format(
        folder.arena, "  - loss = sum(out)\noutputs: [loss]\nbackward: loss\n%s", keys);
    return arena_format(folder.arena, "%s%s", replaced(stacked_plan, "outputs: [out]", ending),
                        pins);
}

const json_t *parse_json(const char *text) {
    json_error_t error;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    cr_assert_not_null(root, "%s, at line %d of:\n%.4000s", error.text, error.line, text);
    json_array_append_new(documents, root);
    return root;
}

const json_t *json_at(const json_t *root, const char *path) {
    while (root && *path) {
        size_t length = strcspn(path, "/");
        const char *key = arena_string(folder.arena, path, length);
        root = json_is_array(root) ? json_array_get(root, strtoul(key, NULL, 10))
                                   : json_object_get(root, key);
        path += length + (path[length] == '/');
    }
    return root;
}

const char *json_text(const json_t *root, const char *path) {
    char *dumped = json_dumps(json_at(root, path), JSON_COMPACT | JSON_ENCODE_ANY);
    cr_assert_not_null(dumped, "there is no %s", path);
    const char *text = arena_string(folder.arena, dumped, strlen(dumped));
    free(dumped);
    return text;
}
