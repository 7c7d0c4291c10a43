// Builds the tree from libyaml's events, by recursive descent. Two things that people write mean
// something else to YAML, and are put right here from the file's own text:
//
//     {tp: SS(0,2)}    YAML cuts it at the comma, into `tp: SS(0` and a key `2)`. While a `(` is
//                      open, `rejoin` takes further events, and then the text that they span.
//     {tp:4}           To YAML, a key without a value. `split_at_colon` makes it a pair.
//
// An alias shares its anchor's node, but is counted as a copy, so that a small file cannot stand
// for a huge tree.
#include "syntax/yaml.h"

#include "base/file.h"
#include "base/map.h"
#include "syntax/expr.h"
#include "syntax/lexer.h"
#include "syntax/yaml_source.h"

#include <string.h>

typedef struct Anchor {
    const Node *node;
    size_t size;
    int height;
} Anchor;

typedef struct YamlReader {
    Arena *arena, *scratch;
    Diag *diag;
    const SourceFile *file;
    yaml_parser_t parser;
    yaml_event_t event;
    TextCursor cursor;
    Map anchors;
    VEC(Entry) open;    // the entries so far of every unfinished collection
    size_t size;        // so far, with aliases written out
    int depth, deepest; // now, and since the current node began
} YamlReader;

// Where a node stands: only a value in a flow collection can have been cut at a comma.
typedef enum Place { PLACE_WHOLE, PLACE_FLOW_LIST, PLACE_FLOW_MAPPING } Place;

static const Node *read_node(YamlReader *reader, Place place);

static bool next_event(YamlReader *reader) {
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ||
           fail_in_yaml(reader->diag, reader->file, &reader->parser);
}

static Source here(const YamlReader *reader) {
    return source_at_mark(reader->file, reader->event.start_mark);
}

static bool opens(const yaml_event_t *event) {
    return event->type == YAML_SEQUENCE_START_EVENT || event->type == YAML_MAPPING_START_EVENT;
}

static bool closes(const yaml_event_t *event) {
    return event->type == YAML_SEQUENCE_END_EVENT || event->type == YAML_MAPPING_END_EVENT;
}

static bool is_plain(const yaml_event_t *event) {
    return event->type == YAML_SCALAR_EVENT && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

static bool grow(YamlReader *reader, size_t size, int height) {
    reader->size += size;
    if (reader->depth + height > reader->deepest)
        reader->deepest = reader->depth + height;
    if (reader->deepest > DEEPEST_NESTING)
        return fail(reader->diag, here(reader), TAG_LIMIT,
                    "the YAML is nested deeper than the limit of %d", DEEPEST_NESTING);
    return reader->size <= LARGEST_PLAN_FILE ||
           fail(reader->diag, here(reader), TAG_LIMIT,
                "with its aliases written out, this file is over the limit of %d MiB",
                LARGEST_PLAN_FILE >> 20);
}

static long open_parentheses(const yaml_event_t *event) {
    if (!is_plain(event))
        return 0;
    long open = 0;
    for (const yaml_char_t *at = event->data.scalar.value; *at; at++)
        open += (*at == '(') - (*at == ')');
    return open;
}

// Plain text ends where its event does, and an anchor or a tag may come before it.
static const char *find_plain_text(YamlReader *reader, Node *node) {
    const yaml_event_t *event = &reader->event;
    const char *start = cursor_seek(&reader->cursor, event->start_mark), *at = start;
    while (*at == '&' || *at == '!') {
        at += strcspn(at, " \t\r\n");
        at += strspn(at, " \t\r\n");
    }
    node->source = source_after(here(reader), start, at);
    return at;
}

// Takes pieces until the parentheses balance, and then the text of the file that they span.
static bool rejoin(YamlReader *reader, Node *node, Place place, bool at_key) {
    const char *start = find_plain_text(reader, node);
    yaml_mark_t end = reader->event.end_mark;
    for (long open = open_parentheses(&reader->event), inside = 0; open > 0 || inside || at_key;) {
        if (!next_event(reader))
            return false;
        inside += opens(&reader->event) - closes(&reader->event);
        if (inside < 0)
            return fail(reader->diag, node->source, TAG_SYNTAX, "a `(` here is never closed");
        if (!grow(reader, 0, (int)inside))
            return false;
        at_key = place == PLACE_FLOW_MAPPING && (inside ? at_key : !at_key);
        open += open_parentheses(&reader->event);
        if (reader->event.type == YAML_SCALAR_EVENT && reader->event.data.scalar.length)
            end = reader->event.end_mark;
    }
    size_t length = (size_t)(cursor_seek(&reader->cursor, end) - start);
    node->text = node->code = arena_string(reader->arena, start, length);
    return true;
}

// Finds where the text starts and, if YAML folded its lines, how it was written.
static void locate_scalar(YamlReader *reader, Node *node) {
    const yaml_event_t *event = &reader->event;
    yaml_scalar_style_t style = event->data.scalar.style;
    bool block = style == YAML_LITERAL_SCALAR_STYLE || style == YAML_FOLDED_SCALAR_STYLE;
    if (!block && style != YAML_PLAIN_SCALAR_STYLE)
        node->source.column++;
    else if (*node->text && event->start_mark.line != event->end_mark.line) {
        const char *start = find_plain_text(reader, node);
        const char *text = block ? start + strcspn(start, "\r\n") : start;
        const char *end = cursor_seek(&reader->cursor, event->end_mark);
        const char *first = text + strspn(text, " \t\r\n");
        text = first < end ? first : end;
        node->source = source_after(node->source, start, text);
        node->code = arena_string(reader->arena, text, (size_t)(end - text));
    }
}

static bool spells_null(const char *text) {
    return !*text || !strcmp(text, "~") || !strcmp(text, "null") || !strcmp(text, "Null") ||
           !strcmp(text, "NULL");
}

static bool read_scalar(YamlReader *reader, Node *node, Place place) {
    const char *text = (const char *)reader->event.data.scalar.value;
    size_t length = reader->event.data.scalar.length;
    node->kind = is_plain(&reader->event) && spells_null(text) ? NODE_NULL : NODE_SCALAR;
    node->is_flow = place != PLACE_WHOLE;
    if (strlen(text) != length)
        return fail(reader->diag, node->source, TAG_SYNTAX, "text cannot hold a NUL character");
    if (place != PLACE_WHOLE && open_parentheses(&reader->event) > 0) {
        if (!rejoin(reader, node, place, false))
            return false;
    } else {
        node->text = node->code = arena_string(reader->arena, text, length);
        locate_scalar(reader, node);
    }
    return grow(reader, strlen(node->text) + 1, 0);
}

static bool add_key(YamlReader *reader, Map *keys, const Node *key) {
    if (key->kind != NODE_SCALAR && key->kind != NODE_NULL) {
        fail(reader->diag, key->source, TAG_SYNTAX, "a key cannot be a list or a mapping");
        return diag_help_quotes(reader->diag);
    }
    const Node **first = (const Node **)map_name_slot(reader->scratch, keys, key->text);
    if (*first) {
        fail(reader->diag, key->source, TAG_SYNTAX, "duplicate key `%s`", key->text);
        return diag_note(reader->diag, "it is first given at %s",
                         source_text(reader->arena, (*first)->source));
    }
    *first = key;
    return true;
}

// To YAML, the `tp:4` of `{tp:4}` is a key without a value.
static bool lacks_space_after_colon(YamlReader *reader) {
    const yaml_event_t *event = &reader->event;
    if (!is_plain(event) || event->data.scalar.anchor || event->data.scalar.tag ||
        !strchr((const char *)event->data.scalar.value, ':'))
        return false;
    cursor_seek(&reader->cursor, event->start_mark);
    TextCursor ahead = reader->cursor;
    const char *after = cursor_seek(&ahead, event->end_mark);
    after += strspn(after, " \t\r\n");
    return *after == ',' || *after == '}';
}

static Node *piece_of(YamlReader *reader, const Node *whole, const char *start, size_t length) {
    const char *text = arena_string(reader->arena, start, length);
    Node piece = {NODE_SCALAR, .is_flow = true, .text = text, .code = text,
                  .source = source_after(whole->source, whole->text, start)};
    return arena_copy(reader->arena, &piece, sizeof piece);
}

static bool split_at_colon(YamlReader *reader, Entry *entry) {
    Node whole = {0};
    if (!rejoin(reader, &whole, PLACE_FLOW_MAPPING, true))
        return false;
    size_t length = strcspn(whole.text, ":");
    const char *value = whole.text + length + (whole.text[length] == ':');
    while (length && whole.text[length - 1] == ' ')
        length--;
    *entry = (Entry){piece_of(reader, &whole, whole.text, length),
                     piece_of(reader, &whole, value, strlen(value))};
    return grow(reader, strlen(whole.text) + 1, 0);
}

static bool read_pair(YamlReader *reader, Map *keys, Place place, Entry *entry) {
    if (place == PLACE_FLOW_MAPPING && lacks_space_after_colon(reader))
        return split_at_colon(reader, entry) && add_key(reader, keys, entry->key);
    return (entry->key = read_node(reader, PLACE_WHOLE)) && add_key(reader, keys, entry->key) &&
           next_event(reader) && (entry->value = read_node(reader, place));
}

static bool merge_mapping(YamlReader *reader, Map *keys, const Node *mapping) {
    if (!node_expect(reader->diag, mapping, NODE_MAPPING, "what `<<` merges"))
        return false;
    EACH (entry, *mapping) {
        const Node **first = (const Node **)map_name_slot(reader->scratch, keys, entry->key->text);
        if (!*first) {
            *first = entry->key;
            PUSH(reader->scratch, reader->open, *entry);
        }
    }
    return true;
}

// Puts the merged entries where their `<<` stood, since the order of pins and axes matters.
static bool apply_merges(YamlReader *reader, Map *keys, size_t first, const Node *merge_key) {
    size_t count = reader->open.count - first;
    const Entry *own = arena_copy(reader->scratch, reader->open.at + first, count * sizeof *own);
    reader->open.count = first;
    for (const Entry *entry = own; entry < own + count; entry++) {
        if (entry->key != merge_key)
            PUSH(reader->scratch, reader->open, *entry);
        else if (entry->value->kind == NODE_LIST) {
            EACH (item, *entry->value)
                if (!merge_mapping(reader, keys, item->value))
                    return false;
        } else if (!merge_mapping(reader, keys, entry->value))
            return false;
    }
    return true;
}

static bool read_collection(YamlReader *reader, Node *node) {
    const yaml_event_t *event = &reader->event;
    bool is_list = event->type == YAML_SEQUENCE_START_EVENT;
    node->kind = is_list ? NODE_LIST : NODE_MAPPING;
    node->is_flow = is_list ? event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE
                            : event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
    Place place = !node->is_flow ? PLACE_WHOLE : is_list ? PLACE_FLOW_LIST : PLACE_FLOW_MAPPING;
    size_t first = reader->open.count;
    Map keys = {0};
    const Node *merge_key = NULL;
    reader->depth++;
    if (!grow(reader, 1, 0) || !next_event(reader))
        return false;
    while (!closes(event)) {
        // Neither `ops` nor `ranks` can be longer, and the rest of the file need not be read.
        if (is_list && reader->open.count - first == LARGEST_GRAPH)
            return fail(reader->diag, here(reader), TAG_LIMIT,
                        "this list is over the limit of 2 million ops or other items");
        Entry entry = {0};
        bool merges = is_plain(event) && strcmp((const char *)event->data.scalar.value, "<<") == 0;
        bool read = is_list ? (entry.value = read_node(reader, place)) != NULL
                            : read_pair(reader, &keys, place, &entry);
        if (!read || !next_event(reader))
            return false;
        merge_key = merges ? entry.key : merge_key;
        PUSH(reader->scratch, reader->open, entry);
    }
    if (merge_key && !apply_merges(reader, &keys, first, merge_key))
        return false;
    node->count = reader->open.count - first;
    if (node->count)
        node->at = arena_copy(reader->arena, reader->open.at + first, node->count * sizeof(Entry));
    reader->open.count = first;
    reader->depth--;
    return true;
}

static const Node *read_alias(YamlReader *reader) {
    const char *name = (const char *)reader->event.data.alias.anchor;
    const Anchor *anchor = map_find_name(&reader->anchors, name);
    if (anchor)
        return grow(reader, anchor->size, anchor->height) ? anchor->node : NULL;
    fail(reader->diag, here(reader), TAG_SYNTAX, "no anchor `&%s` comes before this alias", name);
    diag_help_quotes(reader->diag);
    return NULL;
}

static const Node *read_node(YamlReader *reader, Place place) {
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader);
    // The three kinds of event start alike, with their anchor and their tag.
    const char *name = (const char *)event->data.scalar.anchor;
    const char *tag = (const char *)event->data.scalar.tag;
    if (tag && *tag == '!') {
        fail(reader->diag, here(reader), TAG_SYNTAX, "the YAML tag `%s` has no meaning here", tag);
        return NULL;
    }
    name = name ? arena_string(reader->scratch, name, strlen(name)) : NULL;
    Node *node = NEW(reader->arena, Node);
    *node = (Node){.source = here(reader), .text = "", .code = ""};
    size_t size_before = reader->size;
    int deepest_before = reader->deepest;
    reader->deepest = reader->depth;
    if (opens(event) ? !read_collection(reader, node) : !read_scalar(reader, node, place))
        return NULL;
    Anchor anchor = {node, reader->size - size_before, reader->deepest - reader->depth};
    if (name)
        *map_name_slot(reader->scratch, &reader->anchors, name) =
            arena_copy(reader->scratch, &anchor, sizeof anchor);
    if (deepest_before > reader->deepest)
        reader->deepest = deepest_before;
    return node;
}

// Empty documents, as a stray `---` makes, do not count.
static const Node *read_stream(YamlReader *reader) {
    Node *empty = NEW(reader->arena, Node);
    *empty = (Node){.source = {.file = reader->file}, .text = "", .code = ""};
    const Node *root = empty;
    while (next_event(reader) && reader->event.type != YAML_STREAM_END_EVENT) {
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        Source start = here(reader);
        const Node *node = next_event(reader) ? read_node(reader, PLACE_WHOLE) : NULL;
        if (!node)
            return NULL;
        if (node->kind != NODE_NULL && root != empty) {
            fail(reader->diag, start, TAG_SYNTAX, "a second YAML document starts here");
            diag_help(reader->diag, "a file holds one document; `include` joins several files");
            return NULL;
        }
        root = node->kind == NODE_NULL ? root : node;
    }
    return reader->parser.error ? NULL : root;
}

static void release_parser(void *reader) {
    yaml_event_delete(&((YamlReader *)reader)->event);
    yaml_parser_delete(&((YamlReader *)reader)->parser);
}

const Node *yaml_read(Arena *arena, Diag *diag, SourceFile *file) {
    if (!source_decode(arena, diag, file))
        return NULL;
    YamlReader reader = {
        .arena = arena, .scratch = arena_scratch(arena), .diag = diag, .file = file};
    reader.cursor.at = file->text;
    if (!yaml_parser_initialize(&reader.parser))
        out_of_memory(arena);
    arena_hold(reader.scratch, release_parser, &reader);
    yaml_parser_set_input_string(&reader.parser, (const yaml_char_t *)file->text, file->size);
    const Node *root = read_stream(&reader);
    arena_free(reader.scratch);
    return root;
}

const Node *yaml_read_argument(Arena *arena, Diag *diag, const char *label, const char *text) {
    SourceFile *file = NEW(arena, SourceFile);
    *file = (SourceFile){label, arena_string(arena, text, strlen(text)), .size = strlen(text)};
    return yaml_read(arena, diag, file);
}
