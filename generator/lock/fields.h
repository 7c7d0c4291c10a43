// Reads the fields of a lock's mappings. The first error is kept and later reads give harmless
// values, so that a caller reads all of a line and then checks `failed` once.
#pragma once

#include "lock/lock.h"
#include "syntax/yaml.h"

typedef struct LockReader {
    Arena *arena;
    Diag *diag;
    Lock *lock;
    bool failed;
    Map run_sizes; // formulas, by their text
    int rank;      // that `On(*)` stands for in the line at hand; -1: none
    Map layouts;   // by shape and spelling
    Text key;      // and other text that is needed only for a moment
} LockReader;

// Records the error unless there has been one. Returns false.
bool reader_fail(LockReader *reader, const Node *node, const char *format, ...) PRINTF_LIKE(3, 4);

// These return whether all is still well. `keys` ends with NULL.
bool reader_expect(LockReader *reader, const Node *node, NodeKind kind, const char *what);
bool reader_expect_keys(LockReader *reader, const Node *node, const char *const *keys,
                        const char *what);

// A field that must be there. After an error, an empty node.
const Node *field(LockReader *reader, const Node *mapping, const char *key, NodeKind kind);

// The same for one that may be left out, which gives an empty node too.
const Node *optional_field(LockReader *reader, const Node *mapping, const char *key, NodeKind kind);

int64_t node_count(LockReader *reader, const Node *node, int64_t least, int64_t most);
int64_t count_field(LockReader *reader, const Node *mapping, const char *key);
const Layout *layout_field(LockReader *reader, const Node *mapping, const char *key,
                           const Shape *shape);

// What an expression of the run-time sizes, within the node's text, stands for. NULL for any other.
const Formula *read_formula(LockReader *reader, const char *text, size_t length);

// False where it is left out.
bool flag_field(LockReader *reader, const Node *mapping, const char *key);
