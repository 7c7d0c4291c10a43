// Looking things up in a YAML tree, with errors that say what was expected.
#include "base/nearest.h"
#include "syntax/yaml.h"

#include <string.h>
#include <strings.h>

const Node *node_get(const Node *mapping, const char *key) {
    if (mapping && mapping->kind == NODE_MAPPING)
        EACH (entry, *mapping)
            if (strcmp(entry->key->text, key) == 0)
                return entry->value->kind == NODE_NULL ? NULL : entry->value;
    return NULL;
}

const Node *node_section(const Node *mapping, const char *key) {
    static const Node empty = {.text = "", .code = ""};
    const Node *value = node_get(mapping, key);
    return value ? value : &empty;
}

bool diag_help_colon(Diag *diag, const char *text) {
    return strpbrk(text, ":=") &&
           diag_help(diag, "write `key: value`, with a colon and then a space");
}

bool node_expect(Diag *diag, const Node *node, NodeKind kind, const char *what) {
    static const char *const kinds[] = {"nothing", "a single value", "a list", "a mapping"};
    if (node->kind == kind || (node->kind == NODE_NULL && kind != NODE_SCALAR))
        return true;
    fail(diag, node->source, TAG_SYNTAX, "%s must be %s, not %s", what, kinds[kind],
         kinds[node->kind]);
    if (kind == NODE_LIST && node->kind == NODE_SCALAR)
        return diag_help(diag, "start each item with a dash and a space");
    if (kind == NODE_MAPPING && node->kind == NODE_LIST)
        return diag_help(diag, "write `key: value` entries, without dashes");
    if (kind == NODE_SCALAR && node->kind == NODE_MAPPING && node->count)
        return diag_help(diag, "if this is text that holds `: `, put quotes around it");
    return kind == NODE_MAPPING && diag_help_colon(diag, node->text);
}

bool node_expect_keys(Diag *diag, const Node *node, const char *const *keys, const char *what) {
    if (!node_expect(diag, node, NODE_MAPPING, what))
        return false;
    EACH (entry, *node) {
        const char *const *key = keys;
        while (*key && strcmp(*key, entry->key->text) != 0)
            key++;
        if (*key)
            continue;
        Nearest nearest = {.typed = entry->key->text};
        for (key = keys; *key; key++)
            nearest_offer(&nearest, *key);
        fail(diag, entry->key->source, TAG_NAME, "unknown key `%s` in %s", nearest.typed, what);
        diag_help_colon(diag, nearest.typed);
        return diag_suggest(diag, &nearest);
    }
    return true;
}

const Node *node_scalars(Arena *arena, Diag *diag, const Node *node, const char *what) {
    if (node->kind == NODE_SCALAR) {
        Node list = {.kind = NODE_LIST, .source = node->source, .text = "", .code = "", .count = 1};
        list.at = arena_copy(arena, &(Entry){.value = node}, sizeof(Entry));
        return arena_copy(arena, &list, sizeof list);
    }
    if (!node_expect(diag, node, NODE_LIST, what))
        return NULL;
    EACH (item, *node) {
        if (item->value->kind != NODE_SCALAR) {
            node_expect(diag, item->value, NODE_SCALAR, arena_format(arena, "an item of %s", what));
            return NULL;
        }
    }
    return node;
}

const Node *node_ordered_mapping(Arena *arena, Diag *diag, const Node *node, const char *what) {
    if (node->kind != NODE_LIST)
        return node_expect(diag, node, NODE_MAPPING, what) ? node : NULL;
    VEC(Entry) entries = {0};
    EACH (item, *node) {
        const Node *part = item->value;
        if (part->kind == NODE_LIST && part->count == 2 && part->at[0].value->kind == NODE_SCALAR) {
            PUSH(arena, entries, (Entry){part->at[0].value, part->at[1].value});
        } else if (part->kind == NODE_MAPPING) {
            EACH (entry, *part)
                PUSH(arena, entries, *entry);
        } else {
            fail(diag, part->source, TAG_SYNTAX,
                 "an item of %s must be `key: value` or [key, value]", what);
            diag_help_colon(diag, part->text);
            return NULL;
        }
    }
    Node *mapping = arena_copy(arena, node, sizeof *node);
    mapping->kind = NODE_MAPPING;
    mapping->at = entries.at;
    mapping->count = entries.count;
    return mapping;
}

bool node_is_bool(const Node *node, bool *value) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(node->text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

bool node_bool(Diag *diag, const Node *node, const char *what, bool *value) {
    return !node || node_is_bool(node, value) ||
           fail(diag, node->source, TAG_SYNTAX, "%s must be `true` or `false`", what);
}
