#include "lock/fields.h"

#include "base/page.h"
#include "front/constant.h"
#include "front/load.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const Node empty_node = {.kind = NODE_NULL, .text = "", .code = ""};

bool reader_fail(LockReader *reader, const Node *node, const char *format, ...) {
    if (reader->failed)
        return false;
    reader->failed = true;
    va_list args;
    va_start(args, format);
    const char *message = arena_vformat(reader->arena, format, args);
    va_end(args);
    return fail(reader->diag, node->source, TAG_SYNTAX, "%s", message);
}

bool reader_expect(LockReader *reader, const Node *node, NodeKind kind, const char *what) {
    reader->failed = reader->failed || !node_expect(reader->diag, node, kind, what);
    return !reader->failed;
}

bool reader_expect_keys(LockReader *reader, const Node *node, const char *const *keys,
                        const char *what) {
    reader->failed = reader->failed || !node_expect_keys(reader->diag, node, keys, what);
    return !reader->failed;
}

const Node *optional_field(LockReader *reader, const Node *mapping, const char *key,
                           NodeKind kind) {
    const Node *node = node_get(mapping, key);
    if (!node || reader->failed)
        return &empty_node;
    return node->kind == kind || reader_expect(reader, node, kind, quoted(reader->arena, key))
               ? node
               : &empty_node;
}

const Node *field(LockReader *reader, const Node *mapping, const char *key, NodeKind kind) {
    if (!node_get(mapping, key))
        reader_fail(reader, mapping, "`%s` is missing", key);
    return optional_field(reader, mapping, key, kind);
}

int64_t node_count(LockReader *reader, const Node *node, int64_t least, int64_t most) {
    char *end;
    errno = 0;
    int64_t number = strtoll(node->text, &end, 10);
    if (end > node->text && !*end && !errno && number >= least && number <= most)
        return number;
    if (most == INT64_MAX)
        reader_fail(reader, node, "expected a whole number, from %" PRId64 " up", least);
    else
        reader_fail(reader, node, "expected a whole number from %" PRId64 " to %" PRId64, least,
                    most);
    return least;
}

int64_t count_field(LockReader *reader, const Node *mapping, const char *key) {
    return node_count(reader, field(reader, mapping, key, NODE_SCALAR), 0, INT64_MAX);
}

const Layout *layout_field(LockReader *reader, const Node *mapping, const char *key,
                           const Shape *shape) {
    const Node *node = field(reader, mapping, key, NODE_SCALAR);
    if (reader->failed)
        return NULL;
    const char *text = reader->rank >= 0 && strchr(node->text, '*')
                           ? unstaged_text(reader->arena, node->text, reader->rank)
                           : node->text;
    reader->key.count = 0;
    text_bytes(&reader->key, (const char *)&shape, sizeof shape);
    text_add(&reader->key, text);
    void **slot = map_slot(reader->arena, &reader->layouts, reader->key.at, reader->key.count);
    // The parser's own errors would point to the command line.
    Diag problems = {.arena = reader->arena};
    if (!*slot)
        *slot = (void *)load_layout(reader->lock->job, &problems, shape, text);
    if (!*slot)
        reader_fail(reader, node, "%s", problems.list.at[0].message);
    return *slot;
}

bool flag_field(LockReader *reader, const Node *mapping, const char *key) {
    const Node *node = node_get(mapping, key);
    bool flag = false;
    if (node && !reader->failed)
        reader->failed = !node_bool(reader->diag, node, quoted(reader->arena, key), &flag);
    return flag;
}

typedef struct SizeNames {
    Env env;
    const Map *formulas;
} SizeNames;

static bool find_size(const Env *env, const char *name, Value *value) {
    const Formula *formula = map_find_name(((const SizeNames *)env)->formulas, name);
    if (formula)
        *value = size_value(size_of_formula(formula));
    return formula;
}

const Formula *read_formula(LockReader *reader, const char *text, size_t length) {
    const Formula *known = map_find(&reader->run_sizes, text, length);
    if (known)
        return known;
    Arena *arena = reader->arena;
    Diag ignored = {.arena = arena};
    SizeNames names = {{.find = find_size}, &reader->run_sizes};
    const Expr *expr =
        parse_expression(arena, &ignored, arena_string(arena, text, length), NOWHERE);
    Value value;
    if (!constant_eval((Constants){reader->lock->job, &ignored, &names.env}, expr, &value))
        return NULL;
    return *map_slot(arena, &reader->run_sizes, text, length) = (void *)value_varies(value);
}
