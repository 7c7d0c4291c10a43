// A YAML (or JSON) document as a tree that knows where each node was written. Aliases and `<<`
// merges are resolved, keys are distinct scalars, and text that YAML cut at a comma inside
// parentheses is whole again.
#pragma once

#include "base/diag.h"

typedef enum NodeKind { NODE_NULL, NODE_SCALAR, NODE_LIST, NODE_MAPPING } NodeKind;

typedef struct Node Node;

typedef struct Entry {
    const Node *key; // NULL in a list
    const Node *value;
} Entry;

// `EACH (entry, *node)` walks a list or a mapping in order, and does nothing on any other node.
struct Node {
    NodeKind kind;
    bool is_flow;     // written in, or inside, brackets or braces
    Source source;    // of a quoted scalar: inside the quote
    const char *text; // of a scalar or a null; otherwise ""
    const char *code; // the same with its line breaks and indents, so that positions can be counted
    const Entry *at;
    size_t count;
    struct Statement *statement; // in place of the text of an item of `ops`, if it comes parsed
};

// NULL after an error. An empty file gives a null node. `file->text` is made UTF-8.
const Node *yaml_read(Arena *arena, Diag *diag, SourceFile *file);

// The same for a command-line argument. Errors give `label` in place of a path.
const Node *yaml_read_argument(Arena *arena, Diag *diag, const char *label, const char *text);

// The value of a key. NULL when it is absent or null, or when `mapping` is NULL or not a mapping.
const Node *node_get(const Node *mapping, const char *key);

// The same, but a null node in place of NULL, for walking.
const Node *node_section(const Node *mapping, const char *key);

// Fails unless the node is of that kind; null counts as an empty list or mapping. `what` names the
// node in the error.
bool node_expect(Diag *diag, const Node *node, NodeKind kind, const char *what);

// Fails unless it is a mapping with only these `keys`, which end with NULL.
bool node_expect_keys(Diag *diag, const Node *node, const char *const *keys, const char *what);

// A list as it is, and a scalar as a list of one. NULL after an error, if an item is no scalar.
const Node *node_scalars(Arena *arena, Diag *diag, const Node *node, const char *what);

// For a mapping whose order matters, which writers that sort keys would lose. It may also come as a
// list of mappings, or of [key, value] pairs, and may then hold a key twice. NULL after an error.
const Node *node_ordered_mapping(Arena *arena, Diag *diag, const Node *node, const char *what);

bool node_is_bool(const Node *node, bool *value);

// Leaves `*value` as it is when `node` is NULL.
bool node_bool(Diag *diag, const Node *node, const char *what, bool *value);

// For text such as `tp:4` or `tp=4` that was probably meant as a key and its value.
bool diag_help_colon(Diag *diag, const char *text);
