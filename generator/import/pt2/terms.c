// The arguments, sizes and tensor types of one exported graph.
#include "base/words.h"
#include "import/pt2/decoder.h"

#include <math.h>
#include <string.h>

const char *json_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

const char *json_variant(json_t *object, json_t **value) {
    void *first = json_object_iter(object);
    *value = json_object_iter_value(first);
    return first ? json_object_iter_key(first) : "";
}

// SG_DTYPE_COUNT for a type that plans lack. The numbers are those of the export's schema.
static sg_dtype dtype_numbered(const json_t *number) {
    static const unsigned char numbers[SG_DTYPE_COUNT] = {8, 7, 6, 13, 29, 30, 5,
                                                          4, 3, 2, 1,  12, 10, 11};
    int dtype = 0;
    while (dtype < SG_DTYPE_COUNT && numbers[dtype] != json_integer_value(number))
        dtype++;
    return (sg_dtype)dtype;
}

double decode_float(const json_t *value) {
    const char *word = json_string_value(value);
    if (!word)
        return json_number_value(value);
    return !strcmp(word, "Infinity") ? INFINITY : !strcmp(word, "-Infinity") ? -INFINITY : NAN;
}

// `kind` may be in the plural.
Term decode_literal(Arena *arena, const char *kind, const json_t *json) {
    Value value = {0};
    if (after_prefix(kind, "as_int") && json_is_integer(json))
        value = (Value){VALUE_INT, .integer = json_integer_value(json)};
    else if (after_prefix(kind, "as_float") && (json_is_number(json) || json_is_string(json)))
        value = (Value){VALUE_REAL, .real = decode_float(json)};
    else if (after_prefix(kind, "as_bool") && json_is_boolean(json))
        value = (Value){VALUE_BOOL, .integer = json_is_true(json)};
    else if (after_prefix(kind, "as_string") && json_is_string(json))
        value = (Value){VALUE_STRING, .string = clean_name(arena, json_string_value(json),
                                                           json_string_length(json))};
    else if (after_prefix(kind, "as_scalar_type") && dtype_numbered(json) != SG_DTYPE_COUNT)
        value = (Value){VALUE_STRING, .string = sg_dtype_name(dtype_numbered(json))};
    else if (!has_word("as_none as_device as_layout as_memory_format", ' ', kind))
        return (Term){.kind = TERM_OPAQUE};
    return literal_term(value);
}

static bool calls(const Expr *expr, const char *function) {
    return expr->kind == EXPR_CALL && strcmp(expr->name, function) == 0;
}

// An `srepr` has calls only, so this goes no deeper than brackets may nest.
static void collect_symbols(Decoder *decoder, const Expr *expr, SymbolicSize *size) {
    const Value *first = expr->operands.count ? &expr->operands.at[0]->literal : NULL;
    if (calls(expr, "Symbol") && first && first->kind == VALUE_STRING) {
        void **symbol = map_name_slot(decoder->arena, &decoder->symbols, first->string);
        if (!*symbol)
            *symbol = arena_copy(decoder->arena, &(Symbol){.id = first->string}, sizeof(Symbol));
        PUSH(decoder->arena, size->symbols, *symbol);
    } else if (calls(expr, "Integer")) {
        size->factor = first && first->kind == VALUE_INT ? first->integer : 0;
    } else {
        size->is_product &= calls(expr, "Mul");
        for (size_t i = 0; expr->kind == EXPR_CALL && i < expr->operands.count; i++)
            collect_symbols(decoder, expr->operands.at[i], size);
    }
}

// A symbolic one is sympy's `srepr`, such as `Mul(Integer(6), Symbol('s77'))`. That is Python, and
// within the plan language's part of it. NULL when it is malformed.
static const SymbolicSize *decode_size(Decoder *decoder, json_t *json) {
    Arena *arena = decoder->arena;
    json_t *value, *hint;
    if (strcmp(json_variant(json, &value), "as_int") == 0 && json_is_integer(value))
        return size_of_number(decoder->model, json_integer_value(value));
    const char *text = json_text(value, "expr_str");
    void **slot = map_name_slot(arena, &decoder->sizes, text);
    const Expr *expr =
        *slot ? NULL : parse_expression(arena, &(Diag){.arena = arena}, text, NOWHERE);
    if (!expr)
        return *slot;
    const char *kind = json_variant(json_object_get(value, "hint"), &hint);
    SymbolicSize size = {arena_string(arena, text, strlen(text)), formula_of(arena, expr),
                         json_integer_value(hint), .from_data = !hint, .factor = 1};
    Term real = decode_literal(arena, kind, hint);
    if (term_is(&real, VALUE_REAL) || term_is(&real, VALUE_BOOL))
        size.real_hint = real.literal;
    else if (hint && !term_is(&real, VALUE_INT))
        return NULL;
    size.is_product = !size.real_hint.kind;
    collect_symbols(decoder, expr, &size);
    return *slot = arena_copy(arena, &size, sizeof size);
}

static const TensorType *decode_type(Decoder *decoder, const json_t *meta) {
    const json_t *sizes = json_object_get(meta, "sizes");
    TensorType type = {.dtype = dtype_numbered(json_object_get(meta, "dtype"))};
    if (!json_is_array(sizes))
        return NULL;
    if (type.dtype == SG_DTYPE_COUNT)
        type = (TensorType){.problem = "has an element type that plans lack"};
    if (json_array_size(sizes) > SG_MAX_DIMS)
        type.problem = "has more than the limit of 8 dimensions";
    else
        type.dim_count = (int)json_array_size(sizes);
    for (int dim = 0; dim < type.dim_count; dim++) {
        const SymbolicSize *size = decode_size(decoder, json_array_get(sizes, (size_t)dim));
        if (!size || size->real_hint.kind || size->hint < 0)
            return NULL;
        if (size->from_data)
            type.problem = "has a size that depends on data";
        type.sizes[dim] = size;
    }
    return type_intern(decoder->model, &type);
}

static uint64_t hash_strides(Decoder *decoder, const json_t *strides) {
    int64_t hints[SG_MAX_DIMS] = {0};
    for (size_t dim = 0; dim < SG_MAX_DIMS && dim < json_array_size(strides); dim++) {
        const SymbolicSize *stride = decode_size(decoder, json_array_get(strides, dim));
        hints[dim] = stride ? stride->hint : 0;
    }
    return hash_bytes(hints, sizeof hints);
}

void bind_name(Namespace *space, const char *name, Term term) {
    Arena *arena = space->decoder->arena;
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
    const TensorType *type = decode_type(space->decoder, meta);
    if (!type) {
        fail_damaged(space->decoder->model, "`%.100s` has no valid shape", name);
        return NULL;
    }
    Var *var = var_new(space->decoder->model, type, role);
    set_strides(space->decoder, var,
                hash_strides(space->decoder, json_object_get(meta, "strides")));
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
        *term = decode_literal(space->decoder->arena, kind, value);
        return true;
    }
    *term = (Term){.kind = TERM_SIZE, .size = decode_size(space->decoder, entry)};
    return term->size || fail_damaged(space->decoder->model, "`%.100s` has no valid value", name);
}

static bool decode_item(Namespace *space, const char *kind, json_t *value, Term *term) {
    if (after_prefix(kind, "as_optional_tensor") || after_prefix(kind, "as_sym_"))
        kind = json_variant(value, &value);
    if (after_prefix(kind, "as_name") && json_is_string(value))
        return decode_symbolic(space, json_string_value(value), term);
    if (!after_prefix(kind, "as_tensor")) {
        *term = decode_literal(space->decoder->arena, kind, value);
        return true;
    }
    const char *name = json_text(value, "name");
    const Term *bound = map_find_name(&space->terms, name);
    if (!bound || bound->kind != TERM_VAR)
        return fail_damaged(space->decoder->model, "`%.100s` is read before it is computed", name);
    *term = *bound;
    return true;
}

bool decode_term(Namespace *space, json_t *argument, Term *term) {
    json_t *value;
    const char *kind = json_variant(argument, &value);
    if (!json_is_array(value))
        return decode_item(space, kind, value, term);
    size_t count = json_array_size(value);
    if (count > LARGEST_GRAPH)
        return fail(space->decoder->model->diag, space->decoder->model->source, TAG_LIMIT,
                    "an argument is over the limit of 2 million values");
    *term =
        (Term){.kind = TERM_LIST, .items = {NEW_ARRAY(space->decoder->arena, Term, count), count}};
    for (size_t i = 0; i < count; i++)
        if (!decode_item(space, kind, json_array_get(value, i), &term->items.at[i]))
            return false;
    return true;
}
