// Dims and axes share one namespace, and may use each other in any order. A depth-first search
// evaluates each after those that it names; meeting one that is still waiting is a cycle. For
//
//     mesh: {tp: H // 8}
//     dims: {D: H * 64, H: 32}
//
// the order is H, tp, D. A `-D` replaces a definition before any is parsed, so what depends on it
// follows. An axis that comes out as -1 takes the devices that the other axes leave, and so waits
// once more, for those.
#include "front/dims.h"

#include "base/numbers.h"
#include "front/mesh.h"
#include "front/run_size.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum DimState { DIM_UNSEEN, DIM_WAITING, DIM_KNOWN } DimState;

typedef struct Dim {
    const Node *key, *node;
    bool is_axis;
    const Expr *expr;
    RunSizeFields fields; // in its place
    DimState progress;
    Value value;
} Dim;

typedef VEC(Dim *) DimList;

typedef struct Dims {
    Env env;
    Constants constants;
    Map by_name;
    DimList all;
    size_t devices; // 0 if unknown
} Dims;

static bool find_dim(const Env *env, const char *name, Value *value) {
    const Dim *dim = map_find_name(&((const Dims *)env)->by_name, name);
    if (dim)
        *value =
            value_varies(dim->value) ? size_value(size_of_formula(dim->value.varies)) : dim->value;
    return dim;
}

static void offer_dims(const Env *env, const Expr *unknown, Nearest *nearest) {
    if (unknown->kind == EXPR_NAME)
        EACH (dim, ((const Dims *)env)->all)
            nearest_offer(nearest, (*dim)->key->text);
}

static bool diag_help_commas(Diag *diag) {
    return diag_help(diag, "write numbers without commas: 50_257, 0.5");
}

static bool declare(Dims *dims, const Node *section, bool is_axis) {
    Arena *arena = dims->constants.job->arena;
    Diag *diag = dims->constants.diag;
    EACH (entry, *section) {
        const Node *key = entry->key;
        if (!is_name(key->text)) {
            fail(diag, key->source, TAG_SYNTAX, "`%s` cannot name %s", key->text,
                 is_axis ? "a mesh axis" : "a dim");
            if (entry->value->kind == NODE_NULL && isdigit((unsigned char)*key->text))
                return diag_help_commas(diag);
            diag_note(diag, "a name starts with a letter, and has letters, digits and `_`");
            return diag_help_colon(diag, key->text);
        }
        Dim **slot = (Dim **)map_name_slot(arena, &dims->by_name, key->text);
        if (*slot)
            return fail(diag, key->source, TAG_NAME,
                        is_axis ? "the mesh has the axis `%s` twice"
                                : "`%s` is a mesh axis, so it already stands for that axis's size",
                        key->text);
        Dim dim = {.key = key, .node = entry->value, .is_axis = is_axis};
        *slot = arena_copy(arena, &dim, sizeof dim);
        PUSH(arena, dims->all, *slot);
    }
    return true;
}

static bool apply_define(Dims *dims, const char *define) {
    Arena *arena = dims->constants.job->arena;
    Diag *diag = dims->constants.diag;
    const char *equals = strchr(define, '=');
    if (!equals || !equals[1])
        return fail(diag, NOWHERE, TAG_USAGE, "-D takes NAME=VALUE, not `%s`", define);
    Expr name = {.kind = EXPR_NAME, .name = arena_string(arena, define, strcspn(define, " ="))};
    Dim *dim = map_find_name(&dims->by_name, name.name);
    if (!dim) {
        Nearest nearest = {.typed = name.name};
        offer_dims(&dims->env, &name, &nearest);
        fail(diag, NOWHERE, TAG_NAME, "-D %s: the plan has no dim or axis `%s`", define, name.name);
        return diag_suggest(diag, &nearest);
    }
    dim->node =
        yaml_read_argument(arena, diag, arena_format(arena, "-D %s", name.name), equals + 1);
    return dim->node;
}

static bool parse_dim(Dims *dims, Dim *dim) {
    Arena *arena = dims->constants.job->arena;
    Diag *diag = dims->constants.diag;
    if (dim->node->kind == NODE_MAPPING && !dim->is_axis)
        return run_size_parse(arena, diag, dim->key, dim->node, &dim->fields);
    return (dim->expr = parse_node(arena, diag, dim->node));
}

static bool eval_dim(Dims *dims, Dim *dim) {
    Constants constants = dims->constants;
    if (dim->is_axis) {
        const char *what = arena_format(constants.diag->arena, "the size of `%s`", dim->key->text);
        dim->value.kind = VALUE_INT;
        int64_t *size = &dim->value.integer;
        return constant_whole(constants, dim->expr, what, INT64_MIN, size) &&
               (*size == -1 || constant_whole(constants, dim->expr, what, 1, size));
    }
    if (dim->node->kind == NODE_MAPPING)
        return run_size_declare(constants, dim->key, &dim->fields, &dim->value);
    if (!constant_eval(constants, dim->expr, &dim->value))
        return false;
    if (value_is_number(dim->value))
        return true;
    fail(constants.diag, dim->expr->source, TAG_SHAPE, "the dim `%s` must be a number, not %s",
         dim->key->text, value_text(constants.diag->arena, dim->value));
    return dim->node->kind == NODE_SCALAR && dim->value.kind == VALUE_LIST &&
           diag_help_commas(constants.diag);
}

static bool wait_for_needs(Dims *dims, Dim *dim, DimList *pending) {
    Arena *arena = dims->constants.job->arena;
    Exprs parts = {0};
    if (dim->expr)
        expr_flatten(arena, dim->expr, &parts);
    for (int i = 0; i < SIZE_FIELD_COUNT; i++)
        if (dim->fields.at[i])
            expr_flatten(arena, dim->fields.at[i], &parts);
    EACH (part, parts) {
        Dim *need =
            (*part)->kind == EXPR_NAME ? map_find_name(&dims->by_name, (*part)->name) : NULL;
        if (need && need->progress == DIM_WAITING)
            return fail(dims->constants.diag, (*part)->source, TAG_NAME,
                        "the dims form a cycle: `%s` needs `%s`, which needs `%s`", dim->key->text,
                        need->key->text, dim->key->text);
        if (need && need->progress == DIM_UNSEEN)
            PUSH(arena, *pending, need);
    }
    return true;
}

// Gives the axis its size, unless it first has to wait for others.
static bool take_remaining_devices(Dims *dims, Dim *dim, DimList *pending) {
    Diag *diag = dims->constants.diag;
    const char *name = dim->key->text;
    if (!dims->devices) {
        fail(diag, dim->expr->source, TAG_SHAPE,
             "`%s` is -1, for the remaining devices, but the plan does not say how many there are",
             name);
        return diag_help(diag, "list them in `ranks`, or give the size, as with -D %s=8", name);
    }
    size_t waiting = pending->count;
    int64_t taken = 1;
    for (Dim **axis = dims->all.at; axis < dims->all.at + dims->all.count && (*axis)->is_axis;
         axis++) {
        if ((*axis)->progress == DIM_KNOWN)
            taken = saturating_mul(taken, (*axis)->value.integer);
        else if ((*axis)->progress == DIM_UNSEEN)
            PUSH(dims->constants.job->arena, *pending, *axis);
        else if (*axis != dim)
            return fail(diag, dim->expr->source, TAG_SHAPE,
                        "`%s` is -1, so `%s` cannot be -1 too, or depend on it", name,
                        (*axis)->key->text);
    }
    if (pending->count > waiting)
        return true;
    dim->value.integer = (int64_t)dims->devices / taken;
    return (int64_t)dims->devices % taken == 0 ||
           fail(diag, dim->expr->source, TAG_SHAPE,
                "`%s` is -1, but the other axes make %" PRId64
                " devices, which does not divide %zu",
                name, taken, dims->devices);
}

// With a stack of its own, since a chain of dims can be of any length.
static bool eval_in_order(Dims *dims) {
    DimList pending = {0};
    for (size_t i = dims->all.count; i--;)
        PUSH(dims->constants.job->arena, pending, dims->all.at[i]);
    while (pending.count) {
        Dim *dim = pending.at[pending.count - 1];
        if (dim->progress == DIM_UNSEEN) {
            dim->progress = DIM_WAITING;
            if (!parse_dim(dims, dim) || !wait_for_needs(dims, dim, &pending))
                return false;
            continue;
        }
        if (dim->progress == DIM_WAITING && !eval_dim(dims, dim))
            return false;
        if (dim->is_axis && dim->value.integer == -1 &&
            !take_remaining_devices(dims, dim, &pending))
            return false;
        if (pending.at[pending.count - 1] != dim)
            continue;
        dim->progress = DIM_KNOWN;
        pending.count--;
    }
    return true;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const sg_arg *)a)->name, ((const sg_arg *)b)->name);
}

static void list_in_graph(const Dims *dims, Graph *graph) {
    EACH (dim, dims->all) {
        Value value = (*dim)->value;
        bool is_real = value.kind == VALUE_REAL;
        if (!(*dim)->is_axis && !value_varies(value))
            PUSH(graph->arena, graph->dims,
                 (sg_arg){(*dim)->key->text, is_real ? SG_ARG_REAL : SG_ARG_INT,
                          .integer = is_real ? 0 : value.integer, .real = value_real(value)});
    }
    if (graph->dims.count)
        qsort(graph->dims.at, graph->dims.count, sizeof(sg_arg), compare_names);
}

const Env *dims_read(Job *job, Diag *diag, const Node *mesh, const Node *section, Strings defines,
                     size_t devices) {
    Dims *dims = NEW(job->arena, Dims);
    *dims = (Dims){
        .env = {find_dim, offer_dims}, .constants = {job, diag, &dims->env}, .devices = devices};
    if (!(mesh = node_ordered_mapping(job->arena, diag, mesh, "`mesh`")) ||
        !declare(dims, mesh, true) || !declare(dims, section, false))
        return NULL;
    EACH (define, defines)
        if (!apply_define(dims, *define))
            return NULL;
    if (!eval_in_order(dims))
        return NULL;
    EACH (dim, dims->all)
        if ((*dim)->is_axis && !mesh_add_axis(job, diag, (*dim)->key, (*dim)->value.integer))
            return NULL;
    EACH (dim, dims->all)
        if (!run_size_read_per(dims->constants, (*dim)->key, &(*dim)->fields))
            return NULL;
    list_in_graph(dims, job->graph);
    return &dims->env;
}
