#include "import/pt2/terms.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 900 }; // YAML allows a key 1,024 characters

const char *json_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

const char *json_variant(json_t *object, json_t **value) {
    void *first = json_object_iter(object);
    *value = json_object_iter_value(first);
    return first ? json_object_iter_key(first) : "";
}

const char *clean_name(Arena *arena, const char *text, size_t length) {
    while (length > LONGEST_NAME || (text[length] & 0xc0) == 0x80)
        length--;
    char *name = arena_string(arena, text, length);
    for (char *at = name; *at; at++)
        if ((unsigned char)*at < ' ' || strchr("`~\"\x7f", *at))
            *at = '_';
    return name;
}

// SG_DTYPE_COUNT for a type that plans lack. The numbers are those of the export's schema.
static sg_dtype dtype_numbered(const json_t *number) {
    static const unsigned char numbers[SG_DTYPE_COUNT] = {8, 7, 6, 13, 29, 30, 5, 4, 3, 2, 1, 12};
    int dtype = 0;
    while (dtype < SG_DTYPE_COUNT && numbers[dtype] != json_integer_value(number))
        dtype++;
    return (sg_dtype)dtype;
}

// The shortest text that gives the same number and is not taken for an integer.
static const char *real_text(Arena *arena, double real) {
    const char *text = NULL;
    for (int digits = 15; !text || strtod(text, NULL) != real; digits++)
        text = arena_format(arena, "%.*g", digits, real);
    return strpbrk(text, ".e") ? text : arena_format(arena, "%s.0", text);
}

static const char *float_text(Arena *arena, const json_t *value) {
    const char *word = json_string_value(value);
    if (!word)
        return real_text(arena, json_number_value(value));
    return strcmp(word, "Infinity") == 0 ? "inf" : strcmp(word, "-Infinity") == 0 ? "-inf" : "nan";
}

static const char *integer_text(Arena *arena, int64_t integer) {
    // A minus sign is an operator, and this number has no opposite.
    return integer == INT64_MIN ? "-9223372036854775807 - 1"
                                : arena_format(arena, "%" PRId64, integer);
}

static bool starts(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// `kind` may be in the plural. What no plan can say is spelled so that it does not parse.
static const char *literal_text(Arena *arena, const char *kind, const json_t *value) {
    if (starts(kind, "as_int") && json_is_integer(value))
        return integer_text(arena, json_integer_value(value));
    if (starts(kind, "as_float") && (json_is_number(value) || json_is_string(value)))
        return float_text(arena, value);
    if (starts(kind, "as_bool") && json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (starts(kind, "as_string") && json_is_string(value))
        return arena_format(arena, "\"%s\"",
                            clean_name(arena, json_string_value(value), json_string_length(value)));
    if (starts(kind, "as_scalar_type") && dtype_numbered(value) != SG_DTYPE_COUNT)
        return arena_format(arena, "\"%s\"", sg_dtype_name(dtype_numbered(value)));
    bool ignored = starts(kind, "as_none") || starts(kind, "as_device") ||
                   starts(kind, "as_layout") || starts(kind, "as_memory_format");
    return ignored ? "None" : "?";
}

// NULL when it is malformed.
static const SymbolicSize *decode_size(Program *program, json_t *json) {
    json_t *value, *hint;
    const char *kind = json_variant(json, &value);
    if (strcmp(kind, "as_int") == 0 && json_is_integer(value))
        return size_of_number(&program->sizes, json_integer_value(value));
    kind = json_variant(json_object_get(value, "hint"), &hint);
    SymbolicSize hints = {.hint = json_integer_value(hint), .from_data = !hint};
    if (hint && strcmp(kind, "as_int") != 0)
        hints.real_hint = literal_text(program->arena, kind, hint);
    return size_of_expression(&program->sizes, json_text(value, "expr_str"), hints);
}

static const Type *decode_type(Program *program, const json_t *meta) {
    const json_t *sizes = json_object_get(meta, "sizes");
    Type type = {.dtype = dtype_numbered(json_object_get(meta, "dtype"))};
    if (!json_is_array(sizes))
        return NULL;
    if (type.dtype == SG_DTYPE_COUNT)
        type = (Type){.problem = "has an element type that plans lack"};
    if (json_array_size(sizes) > SG_MAX_DIMS)
        type.problem = "has more than the limit of 8 dimensions";
    else
        type.dim_count = (int)json_array_size(sizes);
    for (int dim = 0; dim < type.dim_count; dim++) {
        const SymbolicSize *size = decode_size(program, json_array_get(sizes, (size_t)dim));
        if (!size || size->real_hint || size->hint < 0)
            return NULL;
        if (size->from_data)
            type.problem = "has a size that depends on data";
        type.sizes[dim] = size;
    }
    return type_intern(program, &type);
}

static uint64_t hash_strides(Program *program, const json_t *strides) {
    int64_t hints[SG_MAX_DIMS] = {0};
    for (size_t dim = 0; dim < SG_MAX_DIMS && dim < json_array_size(strides); dim++) {
        const SymbolicSize *stride = decode_size(program, json_array_get(strides, dim));
        hints[dim] = stride ? stride->hint : 0;
    }
    return hash_bytes(hints, sizeof hints);
}

static void bind_name(Namespace *space, const char *name, Term term) {
    Arena *arena = space->program->arena;
    *map_name_slot(arena, &space->terms, name) = arena_copy(arena, &term, sizeof term);
}

void bind_term(Namespace *space, json_t *argument, Term term) {
    json_t *value;
    json_variant(argument, &value);
    bind_name(space, json_text(value, "name"), term);
}

Var *define_var(Namespace *space, const json_t *tensor, sg_role role) {
    const char *name = json_text(tensor, "name");
    const json_t *meta = json_object_get(json_object_get(space->graph, "tensor_values"), name);
    const Type *type = decode_type(space->program, meta);
    if (!type) {
        fail_damaged(space->program, "`%.100s` has no valid shape", name);
        return NULL;
    }
    Var *var = var_new(space->program, type, role);
    var->strides = hash_strides(space->program, json_object_get(meta, "strides"));
    bind_name(space, name, var_term(var));
    return var;
}

// A symbolic number is described in full by its graph, so the nodes that compute it are not needed.
static bool decode_symbolic(Namespace *space, const char *name, Term *term) {
    static const char *const tables[] = {"sym_int_values", "sym_float_values", "sym_bool_values"};
    json_t *entry = NULL, *value;
    for (size_t i = 0; i < COUNT_OF(tables) && !entry; i++)
        entry = json_object_get(json_object_get(space->graph, tables[i]), name);
    const char *kind = json_variant(entry, &value);
    if (value && strcmp(kind, "as_expr") != 0) {
        *term = text_term(literal_text(space->program->arena, kind, value));
        return true;
    }
    *term = (Term){.kind = TERM_SIZE, .size = decode_size(space->program, entry)};
    return term->size || fail_damaged(space->program, "`%.100s` has no valid value", name);
}

static bool decode_item(Namespace *space, const char *kind, json_t *value, Term *term) {
    if (starts(kind, "as_optional_tensor") || starts(kind, "as_sym_"))
        kind = json_variant(value, &value);
    if (starts(kind, "as_name") && json_is_string(value))
        return decode_symbolic(space, json_string_value(value), term);
    if (!starts(kind, "as_tensor")) {
        *term = text_term(literal_text(space->program->arena, kind, value));
        return true;
    }
    const char *name = json_text(value, "name");
    const Term *bound = map_find_name(&space->terms, name);
    if (!bound || bound->kind != TERM_VAR)
        return fail_damaged(space->program, "`%.100s` is read before it is computed", name);
    *term = *bound;
    return true;
}

bool decode_term(Namespace *space, json_t *argument, Term *term) {
    json_t *value;
    const char *kind = json_variant(argument, &value);
    if (!json_is_array(value))
        return decode_item(space, kind, value, term);
    size_t count = json_array_size(value);
    *term =
        (Term){.kind = TERM_LIST, .list = {NEW_ARRAY(space->program->arena, Term, count), count}};
    for (size_t i = 0; i < count; i++)
        if (!decode_item(space, kind, json_array_get(value, i), &term->list.at[i]))
            return false;
    return true;
}
