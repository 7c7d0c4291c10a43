// Reads includes depth first, each file once and before the file that names it, and merges their
// sections in that order. A section merges by key, appends, or replaces the earlier one:
//
//     base.yaml    dims: {B: 8, D: 16}    ops: [h = relu(x)]               outputs: [h]
//     plan.yaml    dims: {B: 4}           ops: [y = h * 2]                 outputs: [y]
//     merged       dims: {B: 4, D: 16}    ops: [h = relu(x), y = h * 2]    outputs: [y]
//
// Nodes are shared, not copied, so each still knows the file and line where it was written.
#include "front/document.h"

#include "base/file.h"
#include "syntax/expr.h"
#include "syntax/keys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { NEWEST_FORMAT = 1 };

typedef enum Merging { REPLACES, MERGES, APPENDS } Merging;

typedef struct Section {
    Entry latest;
    VEC(Entry) entries;
    Map positions; // in `entries`, by key
} Section;

typedef struct DocumentReader {
    Arena *arena;
    Diag *diag;
    Document *document;
    VEC(Section) sections;
    Map seen; // by device and inode, to whether the file is finished
    int depth;
    bool techniques; // no file so far turns them off
} DocumentReader;

static bool read_file(DocumentReader *reader, const char *path, SourceFile *file, Source wanted_at);

static Merging merging_of(const char *key) {
    static const struct {
        const char *key;
        Merging merging;
    } sections[] = {{"dims", MERGES},    {"inputs", MERGES},     {"params", MERGES},
                    {"state", MERGES},   {"modules", MERGES},    {"hardware", MERGES},
                    {"updates", MERGES}, {"ops", APPENDS},       {"layouts", APPENDS},
                    {"styles", APPENDS}, {"checkpoint", APPENDS}};
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (strcmp(key, sections[i].key) == 0)
            return sections[i].merging;
    return REPLACES;
}

static Section *section_of(DocumentReader *reader, const char *key) {
    EACH (section, reader->sections)
        if (strcmp(section->latest.key->text, key) == 0)
            return section;
    PUSH(reader->arena, reader->sections, (Section){0});
    return &reader->sections.at[reader->sections.count - 1];
}

static void merge_entry(Arena *arena, Section *section, Entry entry) {
    size_t **position = (size_t **)map_name_slot(arena, &section->positions, entry.key->text);
    if (*position) {
        section->entries.at[**position] = entry;
        return;
    }
    *position = arena_copy(arena, &section->entries.count, sizeof(size_t));
    PUSH(arena, section->entries, entry);
}

static bool merge_section(DocumentReader *reader, Entry entry) {
    const char *key = entry.key->text;
    if (entry.value->kind == NODE_NULL || (reader->depth > 0 && strcmp(key, "name") == 0))
        return true;
    Section *section = section_of(reader, key);
    section->latest = entry;
    Merging merging = merging_of(key);
    if (merging == REPLACES)
        return true;
    const char *what = arena_format(reader->arena, "`%s`", key);
    bool is_list = strcmp(key, "ops") == 0;
    const Node *value = merging == APPENDS && !is_list
                            ? node_ordered_mapping(reader->arena, reader->diag, entry.value, what)
                            : entry.value;
    if (!value || !node_expect(reader->diag, value, is_list ? NODE_LIST : NODE_MAPPING, what))
        return false;
    section->latest.value = value;
    EACH (item, *value) {
        if (merging == MERGES)
            merge_entry(reader->arena, section, *item);
        else
            PUSH(reader->arena, section->entries, *item);
    }
    return true;
}

// Before the keys are checked: a newer format may have keys that this one lacks.
static bool check_format(Diag *diag, const Node *format) {
    if (!format)
        return true;
    char *end;
    double number = strtod(format->text, &end);
    if (*end || !(number >= 1))
        return fail(diag, format->source, TAG_SYNTAX, "`format` must be %d", NEWEST_FORMAT);
    if (number <= NEWEST_FORMAT)
        return true;
    fail(diag, format->source, TAG_UNSUPPORTED,
         "this file is in format %s, but this shardgen reads format %d", format->text,
         NEWEST_FORMAT);
    return diag_help(diag, "upgrade shardgen");
}

static const char *beside(Arena *arena, const char *file, const char *path) {
    const char *slash = strrchr(file, '/');
    if (!slash || *path == '/')
        return path;
    return arena_format(arena, "%.*s/%s", (int)(slash - file), file, path);
}

static bool read_includes(DocumentReader *reader, const char *path, const Node *include) {
    const Node *paths = node_scalars(reader->arena, reader->diag, include, "`include`");
    if (!paths)
        return false;
    reader->depth++;
    EACH (item, *paths) {
        if (reader->depth > DEEPEST_NESTING)
            return fail(reader->diag, item->value->source, TAG_LIMIT,
                        "includes are nested deeper than the limit of %d", DEEPEST_NESTING);
        const char *included = beside(reader->arena, path, item->value->text);
        if (!read_file(reader, included, NULL, item->value->source))
            return false;
    }
    reader->depth--;
    return true;
}

// `file` is NULL unless its text is already at hand.
static const Node *read_tree(DocumentReader *reader, const char *path, SourceFile *file,
                             Source wanted_at) {
    if (!file && path_is_export(path)) {
        const Import *import =
            import_read(reader->arena, reader->diag, path, wanted_at, reader->techniques);
        if (import)
            PUSH(reader->arena, reader->document->imports, import);
        return import ? import_root(import) : NULL;
    }
    file = file ? file : file_read(reader->arena, reader->diag, path, LARGEST_PLAN_FILE, wanted_at);
    if (!file && strchr(path, '\\'))
        diag_help(reader->diag, "separate folders with `/`");
    return file ? yaml_read(reader->arena, reader->diag, file) : NULL;
}

static bool merge_file(DocumentReader *reader, const char *path, const Node *root) {
    PUSH(reader->arena, reader->document->files, path_without_model(reader->arena, path));
    const Node *techniques = node_get(root, "techniques");
    bool is_on = true;
    if (techniques && node_is_bool(techniques, &is_on))
        reader->techniques &= is_on;
    if (!check_format(reader->diag, node_get(root, "format")) ||
        !node_expect_keys(reader->diag, root, plan_keys, "a plan") ||
        !read_includes(reader, path, node_section(root, "include")))
        return false;
    EACH (entry, *root)
        if (!merge_section(reader, *entry))
            return false;
    reader->document->root = root;
    return true;
}

static bool read_file(DocumentReader *reader, const char *path, SourceFile *file,
                      Source wanted_at) {
    bool *finished = NEW(reader->arena, bool);
    struct stat status;
    if (stat(path, &status) == 0) {
        uint64_t identity[] = {status.st_dev, status.st_ino};
        bool **seen = (bool **)map_slot(reader->arena, &reader->seen, identity, sizeof identity);
        if (*seen)
            return **seen || fail(reader->diag, wanted_at, TAG_SYNTAX,
                                  "including %s here makes a cycle", path);
        *seen = finished;
    }
    const Node *root = read_tree(reader, path, file, wanted_at);
    *finished = root && merge_file(reader, path, root);
    return *finished;
}

static const Node *merged_root(DocumentReader *reader) {
    Node *root = arena_copy(reader->arena, reader->document->root, sizeof *root);
    Entry *entries = NEW_ARRAY(reader->arena, Entry, reader->sections.count);
    root->kind = NODE_MAPPING;
    root->at = entries;
    root->count = 0;
    EACH (section, reader->sections) {
        Node *value = arena_copy(reader->arena, section->latest.value, sizeof *value);
        if (section->entries.count) {
            value->at = section->entries.at;
            value->count = section->entries.count;
        }
        entries[root->count++] = (Entry){section->latest.key, value};
    }
    return root;
}

bool document_read(Arena *arena, Diag *diag, const char *path, const char *text, size_t size,
                   bool techniques, Document *document) {
    *document = (Document){0};
    DocumentReader reader = {
        .arena = arena, .diag = diag, .document = document, .techniques = techniques};
    path = arena_string(arena, path, strlen(path));
    SourceFile *file = text ? NEW(arena, SourceFile) : NULL;
    if (file)
        *file = (SourceFile){path, arena_string(arena, text, size), .size = size};
    if (!read_file(&reader, path, file, NOWHERE))
        return false;
    document->root = merged_root(&reader);
    bool declared = true;
    EACH (import, document->imports)
        declared &= import_check_declared(diag, *import, node_section(document->root, "modules"));
    return declared;
}
